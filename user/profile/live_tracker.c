#include "profile/live_tracker.h"

#include <math.h>

#include "profile/live_trend.h"
#include "profile/sites.h"
#include "util/clock.h"
#include "util/hashmap.h"

#define FIRST_POINT_NS (10 * NS_PER_MS)
/* With fewer, even a leak of some percent of the bytes may have no sample. */
#define MIN_CLEAR_SAMPLES 200
#define OLD_AGE 0.25 /* as a part of the trace */

struct live_site {
	uint32_t stack;
	struct live_trend trend;
	struct weight churn;

	/* Copied only when the site next changes, so that a new peak costs nothing. */
	struct weight at_peak;
	uint64_t peak_number;
};

struct live_tracker {
	VEC(struct live_site) sites;
	struct hashmap by_stack;
	VEC(uint32_t) spare_sites;
	struct live_trend whole;  /* a leak may be spread over many stacks */
	double coarsest_variance; /* of one sample, live or not */
	double freed_bytes[LIFETIME_CLASSES];

	struct live_clock clock;

	double peak_bytes;
	uint64_t peak_ns;
	uint64_t peak_number;

	uint64_t point_ns;
	time_series series;
};

struct live_tracker *live_tracker__new(void)
{
	struct live_tracker *tracker = xcalloc(1, sizeof(*tracker));

	tracker->clock.epoch_samples = 1;
	tracker->point_ns = FIRST_POINT_NS;
	return tracker;
}

void live_tracker__free(struct live_tracker *tracker)
{
	vec_free(&tracker->sites);
	vec_free(&tracker->spare_sites);
	vec_free(&tracker->series);
	hashmap__clear(&tracker->by_stack);
	free(tracker);
}

static void count_sample(struct live_tracker *tracker)
{
	struct live_clock *clock = &tracker->clock;
	bool join = clock->samples == MAX_EPOCHS * clock->epoch_samples;

	if (clock->samples++ % clock->epoch_samples)
		return;
	clock->epoch_samples *= join ? 2 : 1;
	live_trend__start_epoch(&tracker->whole, live_clock__epoch(clock), join);
	vec_for_each(site, &tracker->sites)
		live_trend__start_epoch(&site->trend, live_clock__epoch(clock), join);
}

static void thin_series(struct live_tracker *tracker)
{
	struct point *points = tracker->series.items;

	tracker->series.count /= 2;
	tracker->point_ns *= 2;
	for (size_t i = 0; points && i < tracker->series.count; i++)
		points[i] = points[2 * i + (points[2 * i + 1].bytes > points[2 * i].bytes)];
}

static void note_level(struct live_tracker *tracker, uint64_t time_ns)
{
	struct point point = { time_ns, tracker->whole.now.amount };
	struct point *last = tracker->series.count ? vec_last(&tracker->series) : NULL;

	if (last && time_ns / tracker->point_ns <= last->time_ns / tracker->point_ns) {
		last->bytes = fmax(last->bytes, point.bytes);
		return;
	}
	/* One place is kept for the level at the end. */
	if (tracker->series.count == MAX_LIVE_POINTS - 2)
		thin_series(tracker);
	vec_push(&tracker->series, point);
}

static double variance_of(const struct live_block *block)
{
	return block->is_exact ? 0 : block->bytes * block->bytes * (1 - 1 / (double)block->objects);
}

static void shift(struct weight *weight, const struct live_block *block, int sign)
{
	weight->amount += sign * block->bytes;
	weight->objects += (double)sign * block->objects;
	weight->samples += (uint64_t)sign;
	weight->variance = fmax(weight->variance + sign * variance_of(block), 0);
	/* Rounding must not leave a trace of blocks that are all gone. */
	if (!weight->samples)
		*weight = (struct weight){ 0 };
}

static struct live_site *count_block(struct live_tracker *tracker, const struct live_block *block,
				     int sign)
{
	struct live_site *site = &tracker->sites.items[block->site];

	if (site->peak_number != tracker->peak_number) {
		site->peak_number = tracker->peak_number;
		site->at_peak = site->trend.now;
	}
	shift(&site->trend.now, block, sign);
	shift(&tracker->whole.now, block, sign);
	tracker->coarsest_variance = fmax(tracker->coarsest_variance, variance_of(block));
	return site;
}

static uint32_t add_site(struct live_tracker *tracker, const struct live_block *block)
{
	struct live_site site = { .stack = block->site };
	uint32_t place;

	if (!tracker->spare_sites.count) {
		vec_push(&tracker->sites, site);
		return (uint32_t)tracker->sites.count - 1;
	}
	place = tracker->spare_sites.items[--tracker->spare_sites.count];
	tracker->sites.items[place] = site;
	return place;
}

void live_tracker__renumber(struct live_tracker *tracker, struct copier *copier)
{
	hashmap__clear(&tracker->by_stack);
	tracker->spare_sites.count = 0;
	for (uint32_t place = 0; place < tracker->sites.count; place++) {
		struct live_site *site = &tracker->sites.items[place];

		if (site->trend.now.samples) {
			site->stack = copier__stack(copier, site->stack);
			hashmap__insert(&tracker->by_stack, site->stack)->value = place + 1;
		} else {
			*site = (struct live_site){ 0 };
			vec_push(&tracker->spare_sites, place);
		}
	}
}

void live_tracker__add(struct live_tracker *tracker, struct live_block *block)
{
	struct hashmap_entry *entry = hashmap__insert(&tracker->by_stack, block->site);
	struct live_site *site;

	if (!entry->value)
		entry->value = add_site(tracker, block) + 1;
	tracker->clock.first_ns = tracker->clock.first_ns ?: block->born_ns;
	block->site = (uint32_t)entry->value - 1;
	block->serial = tracker->clock.samples;
	count_sample(tracker);
	site = count_block(tracker, block, 1);
	live_trend__add(&site->trend, &tracker->clock, block->born_ns);
	live_trend__add(&tracker->whole, &tracker->clock, block->born_ns);
	if (tracker->whole.now.amount > tracker->peak_bytes) {
		tracker->peak_bytes = tracker->whole.now.amount;
		tracker->peak_ns = block->born_ns;
		tracker->peak_number++;
	}
	note_level(tracker, block->born_ns);
}

void live_tracker__remove(struct live_tracker *tracker, const struct live_block *block,
			  uint64_t time_ns)
{
	struct live_site *site = count_block(tracker, block, -1);
	double lifetime_ns = (double)time_ns - (double)block->born_ns;
	int class = 0;

	while (class < LIFETIME_CLASSES - 1 && lifetime_ns >= live_lifetime_bound_ns(class))
		class ++;
	tracker->freed_bytes[class] += block->bytes;
	if (class < FIRST_LONG_LIFETIME)
		shift(&site->churn, block, 1);
	live_trend__remove(&site->trend, &tracker->clock, block->serial);
	live_trend__remove(&tracker->whole, &tracker->clock, block->serial);
	note_level(tracker, time_ns);
}

bool live_tracker__frees_old_blocks(const struct live_tracker *tracker, uint32_t stack)
{
	const struct hashmap_entry *entry = hashmap__find(&tracker->by_stack, stack);

	return entry && (double)tracker->sites.items[entry->value - 1].trend.longest_life >
				OLD_AGE * (double)tracker->clock.samples;
}

/* Per minute. */
static struct weight growth_of(const struct live_trend *trend, double share, uint64_t now_ns)
{
	double minutes =
		(double)(MAX(now_ns, trend->rose_ns) - trend->first_ns) / (60.0 * NS_PER_S);

	return (struct weight){ trend->now.amount * share / minutes,
				trend->now.objects * share / minutes,
				(uint64_t)ceil((double)trend->now.samples * share),
				trend->now.variance * share / (minutes * minutes) };
}

static enum trend publish_site(const struct live_tracker *tracker, const struct live_site *site,
			       uint64_t now_ns, bool is_whole, struct live_profile *live)
{
	double share = 0;
	enum trend trend = live_trend__judge(&site->trend, &tracker->clock, now_ns, &share);
	struct weight weights[LIVE_TABLE_COUNT] = {
		[LIVE_NOW] = site->trend.now,
		[LIVE_AT_PEAK] =
			site->peak_number == tracker->peak_number ? site->at_peak : site->trend.now,
		[LIVE_CHURN] = site->churn,
	};

	if (is_whole && trend == TREND_RISING)
		weights[LIVE_GROWTH] = growth_of(&site->trend, share, now_ns);
	for (int table = 0; table < LIVE_TABLE_COUNT; table++) {
		if (weights[table].samples)
			site_table__add(&live->tables[table], NULL, site->stack, weights[table]);
	}
	return trend;
}

static enum live_verdict verdict_on(const struct live_tracker *tracker, enum trend worst,
				    uint64_t now_ns)
{
	double share;
	enum trend whole = live_trend__judge(&tracker->whole, &tracker->clock, now_ns, &share);

	if (worst == TREND_RISING)
		return LIVE_LEAKS;
	if (worst == TREND_UNSURE || whole != TREND_STEADY)
		return LIVE_UNSURE;
	return tracker->coarsest_variance > 0 && tracker->clock.samples < MIN_CLEAR_SAMPLES
		       ? LIVE_TOO_THIN
		       : LIVE_CLEAR;
}

enum live_verdict live_tracker__publish(const struct live_tracker *tracker, uint64_t now_ns,
					bool is_whole, struct live_profile *live)
{
	enum trend worst = TREND_STEADY;

	live->bytes = tracker->whole.now.amount;
	live->objects = tracker->whole.now.objects;
	/* A stretch of sparse sampling may have left no live sample to show how little is known. */
	live->bytes_error = sqrt(tracker->whole.now.variance + tracker->coarsest_variance);
	live->peak_bytes = tracker->peak_bytes;
	live->peak_ns = tracker->peak_ns;
	memcpy(live->freed_bytes, tracker->freed_bytes, sizeof(live->freed_bytes));
	live->series.count = 0;
	vec_for_each(point, &tracker->series)
		vec_push(&live->series, *point);
	vec_push(&live->series, (struct point){ now_ns, live->bytes });
	for (int table = 0; table < LIVE_TABLE_COUNT; table++)
		site_table__clear(&live->tables[table]);
	vec_for_each(site, &tracker->sites) {
		enum trend trend = publish_site(tracker, site, now_ns, is_whole, live);

		worst = MAX(worst, trend);
	}
	return verdict_on(tracker, worst, now_ns);
}
