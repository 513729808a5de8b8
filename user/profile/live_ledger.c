/*
 * A leak is a stack whose live bytes keep rising. Churn makes any one reading noisy, so each stack
 * keeps its lowest level in each of up to 16 epochs. Epochs are counted in samples, so that an idle
 * stretch neither hides a leak nor ends one, and they are joined in pairs as the trace goes on.
 */
#include "profile/live_ledger.h"

#include <math.h>

#include "profile/sites.h"
#include "util/clock.h"
#include "util/hashmap.h"

#define MAX_EPOCHS 16
#define FIRST_EPOCH_SAMPLES 4
#define FIRST_POINT_NS (10 * NS_PER_MS)
#define QUARTERS 4

/* What it takes to be suspected. */
#define MIN_LEAK_SAMPLES 4
#define MIN_RISING_QUARTERS 3
#define MIN_LATE_GROWTH 0.15 /* of its level, in the second half */
#define MAX_SETBACK 0.1
#define MIN_MEAN_AGE 0.15 /* of its blocks, as a part of the trace */

struct live_site {
	uint32_t stack;
	struct weight now;
	struct weight churn;
	double serials; /* summed over its live blocks */
	uint64_t first_ns;
	uint64_t rose_ns; /* when it last set a record of its own */
	double record;
	float floors[MAX_EPOCHS];

	/* Copied only when the site next changes, so that a new peak costs nothing. */
	struct weight at_peak;
	uint64_t peak_number;
};

struct live_ledger {
	VEC(struct live_site) sites;
	struct hashmap by_stack;
	VEC(uint32_t) spare_sites;
	struct weight now;
	double variance;
	double coarsest_variance; /* of one sample, live or not */
	double freed_bytes[LIFETIME_CLASSES];

	uint64_t serial;
	uint64_t epoch_samples;
	unsigned int epoch;

	double peak_bytes;
	uint64_t peak_ns;
	uint64_t peak_number;

	uint64_t first_ns;
	uint64_t point_ns;
	time_series series;
};

struct live_ledger *live_ledger__new(void)
{
	struct live_ledger *ledger = xcalloc(1, sizeof(*ledger));

	ledger->epoch_samples = FIRST_EPOCH_SAMPLES;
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

static void start_epoch(struct live_ledger *ledger)
{
	bool join = ++ledger->epoch == MAX_EPOCHS;

	if (join) {
		ledger->epoch /= 2;
		ledger->epoch_samples *= 2;
	}
	vec_for_each(site, &ledger->sites) {
		for (size_t i = 0; join && i < MAX_EPOCHS / 2; i++)
			site->floors[i] = fminf(site->floors[2 * i], site->floors[2 * i + 1]);
		site->floors[ledger->epoch] = (float)site->now.amount;
	}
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
	struct point point = { time_ns, ledger->now.amount };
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

static void shift(struct weight *weight, const struct live_block *block, int sign)
{
	weight->amount += sign * block->bytes;
	weight->objects += (double)sign * block->objects;
	weight->samples += (uint64_t)sign;
	/* Rounding must not leave a trace of blocks that are all gone. */
	if (!weight->samples)
		*weight = (struct weight){ 0 };
}

static struct live_site *book(struct live_ledger *ledger, const struct live_block *block, int sign)
{
	struct live_site *site = &ledger->sites.items[block->site];

	if (site->peak_number != ledger->peak_number) {
		site->peak_number = ledger->peak_number;
		site->at_peak = site->now;
	}
	shift(&site->now, block, sign);
	shift(&ledger->now, block, sign);
	site->serials += sign * (double)block->serial;
	if (!block->is_exact) {
		double variance = block->bytes * block->bytes * (1 - 1 / (double)block->objects);

		ledger->variance += sign * variance;
		ledger->coarsest_variance = fmax(ledger->coarsest_variance, variance);
	}
	return site;
}

static uint32_t add_site(struct live_ledger *ledger, const struct live_block *block)
{
	struct live_site site = { .stack = block->site, .first_ns = block->born_ns };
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

		if (site->now.samples) {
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
	if (ledger->serial == (ledger->epoch + 1) * ledger->epoch_samples)
		start_epoch(ledger);
	ledger->first_ns = ledger->first_ns ?: block->born_ns;
	block->site = (uint32_t)entry->value - 1;
	block->serial = ledger->serial++;
	site = book(ledger, block, 1);
	if (site->now.amount > site->record) {
		site->record = site->now.amount;
		site->rose_ns = block->born_ns;
	}
	if (ledger->now.amount > ledger->peak_bytes) {
		ledger->peak_bytes = ledger->now.amount;
		ledger->peak_ns = block->born_ns;
		ledger->peak_number++;
	}
	note_level(ledger, block->born_ns);
}

void live_ledger__remove(struct live_ledger *ledger, const struct live_block *block,
			 uint64_t time_ns)
{
	struct live_site *site = book(ledger, block, -1);
	double lifetime_ns = (double)time_ns - (double)block->born_ns;
	int class = 0;

	while (class < LIFETIME_CLASSES - 1 && lifetime_ns >= live_lifetime_bound_ns(class))
		class ++;
	ledger->freed_bytes[class] += block->bytes;
	if (class < FIRST_LONG_LIFETIME)
		shift(&site->churn, block, 1);
	site->floors[ledger->epoch] = fminf(site->floors[ledger->epoch], (float)site->now.amount);
	note_level(ledger, time_ns);
}

static bool keeps_rising(const struct live_ledger *ledger, const struct live_site *site)
{
	double levels[QUARTERS + 1] = { 0 };
	int rises = 0;

	for (unsigned int quarter = 1; quarter <= QUARTERS; quarter++) {
		levels[quarter] = site->floors[ledger->epoch * quarter / QUARTERS];
		if (levels[quarter] < levels[quarter - 1] * (1 - MAX_SETBACK))
			return false;
		rises += levels[quarter] > levels[quarter - 1];
	}
	return rises >= MIN_RISING_QUARTERS &&
	       levels[QUARTERS] - levels[QUARTERS / 2] >= MIN_LATE_GROWTH * levels[QUARTERS];
}

static bool is_suspect(const struct live_ledger *ledger, const struct live_site *site,
		       uint64_t now_ns)
{
	double blocks = (double)site->now.samples;

	/* What was filled at the start and has stood still for most of the trace is no leak. */
	return blocks >= MIN_LEAK_SAMPLES &&
	       site->rose_ns >= ledger->first_ns + (now_ns - ledger->first_ns) / 2 &&
	       1 - site->serials / blocks / (double)ledger->serial >= MIN_MEAN_AGE &&
	       keeps_rising(ledger, site);
}

static void publish_site(const struct live_ledger *ledger, const struct live_site *site,
			 uint64_t now_ns, bool may_accuse, struct live_profile *live)
{
	double minutes = (double)(now_ns - site->first_ns) / (60.0 * NS_PER_S);
	struct weight weights[LIVE_TABLE_COUNT] = {
		[LIVE_NOW] = site->now,
		[LIVE_AT_PEAK] =
			site->peak_number == ledger->peak_number ? site->at_peak : site->now,
		[LIVE_CHURN] = site->churn,
	};

	if (may_accuse && minutes > 0 && is_suspect(ledger, site, now_ns))
		weights[LIVE_GROWTH] =
			(struct weight){ site->now.amount / minutes, site->now.objects / minutes,
					 site->now.samples, 0 };
	for (int table = 0; table < LIVE_TABLE_COUNT; table++) {
		if (weights[table].samples)
			site_table__add(&live->tables[table], NULL, site->stack, weights[table]);
	}
}

void live_ledger__publish(const struct live_ledger *ledger, uint64_t now_ns, bool may_accuse,
			  struct live_profile *live)
{
	live->bytes = ledger->now.amount;
	live->objects = ledger->now.objects;
	/* A stretch of sparse sampling may have left no live sample to show how little is known. */
	live->bytes_error = sqrt(fmax(ledger->variance, 0) + ledger->coarsest_variance);
	live->peak_bytes = ledger->peak_bytes;
	live->peak_ns = ledger->peak_ns;
	memcpy(live->freed_bytes, ledger->freed_bytes, sizeof(live->freed_bytes));
	live->series.count = 0;
	vec_for_each(point, &ledger->series)
		vec_push(&live->series, *point);
	vec_push(&live->series, (struct point){ now_ns, live->bytes });
	for (int table = 0; table < LIVE_TABLE_COUNT; table++)
		site_table__clear(&live->tables[table]);
	vec_for_each(site, &ledger->sites)
		publish_site(ledger, site, now_ns, may_accuse, live);
}
