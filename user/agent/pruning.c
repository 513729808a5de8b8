/*
 * Gives the books new tables, with only what is still referred to. When they are crowded, that is
 * each table's stacks that have grown most of late. A stack that is dropped is gone from the
 * profile, which no reader takes for a fall; its bytes stay in the totals.
 */
#include "agent/books.h"
#include "profile/sites.h"

#define KEPT_PAUSE_SITES 32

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

/* `before` has the earlier amounts of the first `known` sites. Returns how many were dropped. */
static size_t prune_table(struct copier *copier, struct site_table *table, const double *before,
			  size_t known, size_t limit)
{
	struct site_iter sites = site_table__sites(table);
	ranking ranked = { 0 };
	struct site site;
	size_t dropped;

	for (size_t i = 0; site_iter__next(&sites, &site); i++)
		vec_push(&ranked, (struct ranked_site){
					  site, site.weight.amount - (i < known ? before[i] : 0) });
	vec_sort(&ranked, by_growth);
	dropped = ranked.count - MIN(ranked.count, limit);
	ranked.count -= dropped;
	site_table__clear(table);
	vec_for_each(kept, &ranked)
		site_table__add(table, NULL, copier__stack(copier, kept->site.stack),
				kept->site.weight);
	vec_free(&ranked);
	return dropped;
}

static void prune_meter(struct books *books, struct copier *copier, struct meter *meter,
			size_t limit)
{
	struct site_iter sites;
	struct site site;

	meter->heap.runtime = copier__string(copier, meter->heap.runtime);
	books->dropped_stacks += prune_table(copier, &meter->heap.sites, meter->at_pruning.items,
					     meter->at_pruning.count, limit);
	meter->at_pruning.count = 0;
	for (sites = site_table__sites(&meter->heap.sites); site_iter__next(&sites, &site);) {
		vec_push(&meter->at_pruning, site.weight.amount);
		books__count_site(books, copier->into, site.stack);
	}
}

static void prune_service(struct books *books, struct copier *copier, struct service *service,
			  size_t meter_limit)
{
	bool is_crowded = meter_limit < SIZE_MAX;

	copier__relabel(copier, service->entry);
	service->entry->longest.count = 0;
	vec_for_each(record, &service->worst)
		record->stack = copier__stack(copier, record->stack);
	vec_for_each(kind, &service->entry->pauses) {
		prune_table(copier, &(*kind)->sites, NULL, 0,
			    is_crowded ? KEPT_PAUSE_SITES : SIZE_MAX);
		books->profile->site_count += (*kind)->sites.weights.count;
	}
	vec_for_each(meter, &service->meters)
		prune_meter(books, copier, *meter,
			    service__is_current(service, books) ? meter_limit : 0);
}

static size_t sites_within(const struct books *books, size_t limit)
{
	size_t count = 0;

	vec_for_each(service, &books->services) {
		vec_for_each(meter, &(*service)->meters)
			count += MIN((*meter)->heap.sites.weights.count, limit);
	}
	return count;
}

/* The largest meters give way first, until half of the sites are gone. */
static size_t limit_for_meters(const struct books *books)
{
	size_t all = sites_within(books, SIZE_MAX), limit = all;

	while (limit > 1 && sites_within(books, limit) > all / 2)
		limit = limit * 3 / 4;
	return limit;
}

void books__prune(struct books *books)
{
	struct copier copier = { .from = books->profile,
				 .into = profile__new_with(&books->profile->limits) };
	size_t limit = books__fullness(books) > CROWDED ? limit_for_meters(books) : SIZE_MAX;

	books->site_count = books->site_bytes = books->profile->site_count = 0;
	vec_for_each(service, &books->services)
		prune_service(books, &copier, *service, limit);
	hashmap_for_each(entry, &books->accounts) {
		struct account *account = entry->pointer;

		account->comm = copier__string(&copier, account->comm);
	}
	profile__swap_tables(books->profile, copier.into);
	profile__free(copier.into);
	copier__clear(&copier);
	copier__clear(&books->copier);
	books->pruned_ns = now_ns();
}
