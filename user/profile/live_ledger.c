#include "profile/live_ledger.h"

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

struct live_ledger {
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

struct live_ledger *live_ledger__new(void)
{
	struct live_ledger *ledger = xcalloc(1, sizeof(*ledger));

	ledger->clock.epoch_samples = 1;
	ledger->point_ns = FIRST_POINT_NS;
	return ledger;
}

void live_ledger__free(struct live_ledger *ledger)
{
	vec_free(&ledger->sites);
	vec_free(&ledger->spare_sites);
	vec_free(&ledger->series);
	hashmap__clear(&ledger->by_stack);
	free(ledger);
}

static void count_sample(struct live_ledger *ledger)
{
	struct live_clock *clock = &ledger->clock;
	bool join = clock->samples == MAX_EPOCHS * clock->epoch_samples;

	if (clock->samples++ % clock->epoch_samples)
		return;
	clock->epoch_samples *= join ? 2 : 1;
	live_trend__start_epoch(&ledger->whole, live_clock__epoch(clock), join);
	vec_for_each(site, &ledger->sites)
		live_trend__start_epoch(&site->trend, live_clock__epoch(clock), join);
}

static void thin_series(struct live_ledger *ledger)
{
	struct point *points = ledger->series.items;

	ledger->series.count /= 2;
	ledger->point_ns *= 2;
	for (size_t i = 0; points && i < ledger->series.count; i++)
		points[i] = points[2 * i + (points[2 * i + 1].bytes > points[2 * i].bytes)];
}

static void note_level(struct live_ledger *ledger, uint64_t time_ns)
{
	struct point point = { time_ns, ledger->whole.now.amount };
	struct point *last = ledger->series.count ? vec_last(&ledger->series) : NULL;

	if (last && time_ns / ledger->point_ns <= last->time_ns / ledger->point_ns) {
		last->bytes = fmax(last->bytes, point.bytes);
		return;
	}
	/* One place is kept for the level at the end. */
	if (ledger->series.count == MAX_LIVE_POINTS - 2)
		thin_series(ledger);
	vec_push(&ledger->series, point);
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

static struct live_site *count_block(struct live_ledger *ledger, const struct live_block *block,
				     int sign)
{
	struct live_site *site = &ledger->sites.items[block->site];

	if (site->peak_number != ledger->peak_number) {
		site->peak_number = ledger->peak_number;
		site->at_peak = site->trend.now;
	}
	shift(&site->trend.now, block, sign);
	shift(&ledger->whole.now, block, sign);
	ledger->coarsest_variance = fmax(ledger->coarsest_variance, variance_of(block));
	return site;
}

static uint32_t add_site(struct live_ledger *ledger, const struct live_block *block)
{
	struct live_site site = { .stack = block->site };
	uint32_t place;

	if (!ledger->spare_sites.count) {
		vec_push(&ledger->sites, site);
		return (uint32_t)ledger->sites.count - 1;
	}
	place = ledger->spare_sites.items[--ledger->spare_sites.count];
	ledger->sites.items[place] = site;
	return place;
}

void live_ledger__renumber(struct live_ledger *ledger, struct copier *copier)
{
	hashmap__clear(&ledger->by_stack);
	ledger->spare_sites.count = 0;
	for (uint32_t place = 0; place < ledger->sites.count; place++) {
		struct live_site *site = &ledger->sites.items[place];

		if (site->trend.now.samples) {
			site->stack = copier__stack(copier, site->stack);
			hashmap__insert(&ledger->by_stack, site->stack)->value = place + 1;
		} else {
			*site = (struct live_site){ 0 };
			vec_push(&ledger->spare_sites, place);
		}
	}
}

void live_ledger__add(struct live_ledger *ledger, struct live_block *block)
{
	struct hashmap_entry *entry = hashmap__insert(&ledger->by_stack, block->site);
	struct live_site *site;

	if (!entry->value)
		entry->value = add_site(ledger, block) + 1;
	ledger->clock.first_ns = ledger->clock.first_ns ?: block->born_ns;
	block->site = (uint32_t)entry->value - 1;
	block->serial = ledger->clock.samples;
	count_sample(ledger);
	site = count_block(ledger, block, 1);
	live_trend__add(&site->trend, &ledger->clock, block->born_ns);
	live_trend__add(&ledger->whole, &ledger->clock, block->born_ns);
	if (ledger->whole.now.amount > ledger->peak_bytes) {
		ledger->peak_bytes = ledger->whole.now.amount;
		ledger->peak_ns = block->born_ns;
		ledger->peak_number++;
	}
	note_level(ledger, block->born_ns);
}

void live_ledger__remove(struct live_ledger *ledger, const struct live_block *block,
			 uint64_t time_ns)
{
	struct live_site *site = count_block(ledger, block, -1);
	double lifetime_ns = (double)time_ns - (double)block->born_ns;
	int class = 0;

	while (class < LIFETIME_CLASSES - 1 && lifetime_ns >= live_lifetime_bound_ns(class))
		class ++;
	ledger->freed_bytes[class] += block->bytes;
	if (class < FIRST_LONG_LIFETIME)
		shift(&site->churn, block, 1);
	live_trend__remove(&site->trend, &ledger->clock, block->serial);
	live_trend__remove(&ledger->whole, &ledger->clock, block->serial);
	note_level(ledger, time_ns);
}

bool live_ledger__frees_old_blocks(const struct live_ledger *ledger, uint32_t stack)
{
	const struct hashmap_entry *entry = hashmap__find(&ledger->by_stack, stack);

	return entry && (double)ledger->sites.items[entry->value - 1].trend.longest_life >
				OLD_AGE * (double)ledger->clock.samples;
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

static enum trend publish_site(const struct live_ledger *ledger, const struct live_site *site,
			       uint64_t now_ns, bool is_whole, struct live_profile *live)
{
	double share = 0;
	enum trend trend = live_trend__judge(&site->trend, &ledger->clock, now_ns, &share);
	struct weight weights[LIVE_TABLE_COUNT] = {
		[LIVE_NOW] = site->trend.now,
		[LIVE_AT_PEAK] =
			site->peak_number == ledger->peak_number ? site->at_peak : site->trend.now,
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

static enum live_verdict verdict_on(const struct live_ledger *ledger, enum trend worst,
				    uint64_t now_ns)
{
	double share;
	enum trend whole = live_trend__judge(&ledger->whole, &ledger->clock, now_ns, &share);

	if (worst == TREND_RISING)
		return LIVE_LEAKS;
	if (worst == TREND_UNSURE || whole != TREND_STEADY)
		return LIVE_UNSURE;
	return ledger->coarsest_variance > 0 && ledger->clock.samples < MIN_CLEAR_SAMPLES
		       ? LIVE_TOO_THIN
		       : LIVE_CLEAR;
}

enum live_verdict live_ledger__publish(const struct live_ledger *ledger, uint64_t now_ns,
				       bool is_whole, struct live_profile *live)
{
	enum trend worst = TREND_STEADY;

	live->bytes = ledger->whole.now.amount;
	live->objects = ledger->whole.now.objects;
	/* A stretch of sparse sampling may have left no live sample to show how little is known. */
	live->bytes_error = sqrt(ledger->whole.now.variance + ledger->coarsest_variance);
	live->peak_bytes = ledger->peak_bytes;
	live->peak_ns = ledger->peak_ns;
	memcpy(live->freed_bytes, ledger->freed_bytes, sizeof(live->freed_bytes));
	live->series.count = 0;
	vec_for_each(point, &ledger->series)
		vec_push(&live->series, *point);
	vec_push(&live->series, (struct point){ now_ns, live->bytes });
	for (int table = 0; table < LIVE_TABLE_COUNT; table++)
		site_table__clear(&live->tables[table]);
	vec_for_each(site, &ledger->sites) {
		enum trend trend = publish_site(ledger, site, now_ns, is_whole, live);

		worst = MAX(worst, trend);
	}
	return verdict_on(ledger, worst, now_ns);
}
