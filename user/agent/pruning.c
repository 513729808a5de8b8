/*
 * The room for the counters' stacks. Pruning gives them new tables, with only what is still
 * referred to. When they are crowded, that is each table's stacks that have grown most of late.
 */
#include <math.h>

#include "agent/counters.h"
#include "util/text.h"

/* Pyroscope takes 16,000 samples and 4 MiB. The rest is for the live heap, and for the tables. */
#define MAX_SITE_BYTES 1250000.0
#define BYTES_PER_SITE 60
#define BYTES_PER_FRAME 2
#define KEPT_PAUSE_SITES 32
/* Past this, no stack makes way for a new one. */
#define MAX_PRUNED 200000

double counters__fullness(const struct counters *counters)
{
	return fmax(fmax((double)counters->site_count / MAX_SERIES_SITES,
			 (double)counters->site_bytes / MAX_SITE_BYTES),
		    profile__fullness(counters->profile));
}

static void count_site(struct counters *counters, const struct profile *profile, uint32_t stack)
{
	counters->site_count++;
	counters->site_bytes += BYTES_PER_SITE;
	for (; stack; stack = profile__stack_at(profile, stack)->parent)
		counters->site_bytes += BYTES_PER_FRAME;
}

/* From its content, so that it outlasts the tables. */
static uint64_t fingerprint(const struct profile *profile, uint32_t stack)
{
	uint64_t sum = 0;

	for (; stack; stack = profile__stack_at(profile, stack)->parent) {
		const struct frame *frame = profile__leaf(profile, stack);
		const struct module *module = profile__module_at(profile, frame->module);
		const uint32_t strings[] = { frame->name, frame->file, module->path,
					     module->build_id };

		sum = hash_u64(hash_u64(sum ^ frame->address) + frame->line);
		for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
			sum = hash_u64(sum ^ text_checksum(0, profile__text(profile, strings[i])));
	}
	return sum;
}

/* Adds one of zeroes if the stack has none. */
static struct weight *pruned_value(struct series *series, uint64_t key)
{
	struct hashmap_entry *place = hashmap__insert(&series->pruned_places, key);

	if (!place->value) {
		vec_push(&series->pruned, (struct weight){ 0 });
		place->value = series->pruned.count;
	}
	return &series->pruned.items[place->value - 1];
}

void series__add_site(struct series *series, struct counters *counters, uint32_t stack)
{
	struct weight earlier = { 0 };
	uint64_t key;

	if (site_table__find(&series->heap.sites, stack))
		return;
	key = series->pruned.count ? fingerprint(counters->profile, stack) : 0;
	if (hashmap__find(&series->pruned_places, key)) {
		earlier = *pruned_value(series, key);
		*pruned_value(series, key) = (struct weight){ 0 };
	}
	count_site(counters, counters->profile, stack);
	site_table__add(&series->heap.sites, NULL, stack, earlier);
	while (series->at_pruning.count < series->heap.sites.weights.count)
		vec_push(&series->at_pruning, earlier.amount);
}

struct ranked_site {
	struct site site;
	double growth;
};

typedef VEC(struct ranked_site) ranking;

static int by_growth(const void *left, const void *right)
{
	const struct ranked_site *a = left, *b = right;

	return COMPARE(b->growth, a->growth) ?: COMPARE(a->site.stack, b->site.stack);
}

/* Empties the table. `before` has the earlier amounts of the first `known` sites. */
static ranking take_ranked(struct site_table *table, const double *before, size_t known)
{
	struct site_iter sites = site_table__sites(table);
	ranking ranked = { 0 };
	struct site site;

	for (size_t i = 0; site_iter__next(&sites, &site); i++)
		vec_push(&ranked, (struct ranked_site){
					  site, site.weight.amount - (i < known ? before[i] : 0) });
	vec_sort(&ranked, by_growth);
	site_table__clear(table);
	return ranked;
}

static void prune_series(struct counters *counters, struct copier *copier, struct series *series,
			 size_t limit)
{
	struct site_table *sites = &series->heap.sites;
	ranking ranked = take_ranked(sites, series->at_pruning.items, series->at_pruning.count);

	series->heap.runtime = copier__string(copier, series->heap.runtime);
	series->at_pruning.count = 0;
	/* These are samples whose bytes have not been counted yet: later ones stand in for them. */
	site_table__clear(&series->pending.sites);
	for (size_t i = 0; i < ranked.count; i++) {
		struct site site = ranked.items[i].site;

		if (i < limit || site.stack <= STACK_UNSAMPLED) {
			site.stack = copier__stack(copier, site.stack);
			site_table__add(sites, NULL, site.stack, site.weight);
			vec_push(&series->at_pruning, site.weight.amount);
			count_site(counters, copier->into, site.stack);
		} else {
			weight__add(pruned_value(series, fingerprint(copier->from, site.stack)),
				    site.weight);
			counters->dropped_stacks++;
		}
	}
	vec_free(&ranked);
}

static void prune_pauses(struct counters *counters, struct copier *copier,
			 struct pause_profile *kind, size_t limit)
{
	ranking ranked = take_ranked(&kind->sites, NULL, 0);

	ranked.count = MIN(ranked.count, limit);
	vec_for_each(kept, &ranked)
		site_table__add(&kind->sites, NULL, copier__stack(copier, kept->site.stack),
				kept->site.weight);
	counters->profile->site_count += kind->sites.weights.count;
	vec_free(&ranked);
}

static void relabel(struct copier *copier, struct service *service)
{
	copier__relabel(copier, service->entry);
	copier__relabel(copier, service->departed);
	vec_for_each(allocator, &service->allocators) {
		allocator->runtime = copier__string(copier, allocator->runtime);
		allocator->leaves_out = copier__string(copier, allocator->leaves_out);
	}
	service->entry->longest.count = 0;
	vec_for_each(record, &service->worst)
		record->stack = copier__stack(copier, record->stack);
}

static size_t sites_within(const struct counters *counters, size_t limit)
{
	size_t count = 0;

	vec_for_each(service, &counters->services) {
		vec_for_each(series, &(*service)->series)
			count += MIN((*series)->heap.sites.weights.count, limit);
	}
	return count;
}

/* The largest series give way first, until half of the sites are gone. */
static size_t limit_for_series(const struct counters *counters)
{
	size_t all = sites_within(counters, SIZE_MAX), limit = all, pruned = 0;

	vec_for_each(service, &counters->services) {
		vec_for_each(series, &(*service)->series)
			pruned += (*series)->pruned.count;
	}
	if (pruned >= MAX_PRUNED)
		return SIZE_MAX;
	while (limit > 1 && sites_within(counters, limit) > all / 2)
		limit = limit * 3 / 4;
	return limit;
}

void counters__prune(struct counters *counters)
{
	struct profile *profile = counters->profile;
	struct copier copier = { .from = profile, .into = profile__new_with(&profile->limits) };
	bool is_crowded = counters__fullness(counters) > CROWDED;
	size_t limit = is_crowded ? limit_for_series(counters) : SIZE_MAX;

	counters->site_count = counters->site_bytes = profile->site_count = 0;
	vec_for_each(service, &counters->services) {
		relabel(&copier, *service);
		vec_for_each(kind, &(*service)->entry->pauses)
			prune_pauses(counters, &copier, *kind,
				     is_crowded ? KEPT_PAUSE_SITES : SIZE_MAX);
		vec_for_each(series, &(*service)->series)
			prune_series(counters, &copier, *series,
				     service__is_current(*service, counters) ? limit : 0);
	}
	profile__swap_tables(profile, copier.into);
	profile__free(copier.into);
	copier__clear(&copier);
	copier__clear(&counters->copier);
	counters->pruned_ns = now_ns();
}
