/*
 * Gives the books new tables, with only what is still referred to. When they are crowded, that is
 * each table's stacks that have grown most of late. A stack that is dropped goes to the attic,
 * and its bytes stay in the totals.
 */
#include "agent/books.h"
#include "profile/sites.h"

#define KEPT_PAUSE_SITES 32
/* Past this, no stack makes way for a new one. */
#define MAX_IN_ATTICS 200000

struct pruner {
	struct books *books;
	struct copier copier;
	uint64_t *fingerprints; /* of the old stacks */
};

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

/* `before` has the earlier amounts of the first `known` sites. */
static struct site_table best_of(struct copier *copier, const struct site_table *table,
				 const double *before, size_t known, size_t limit)
{
	struct site_iter sites = site_table__sites(table);
	ranking ranked = { 0 };
	struct site site;
	struct site_table best = { 0 };

	for (size_t i = 0; site_iter__next(&sites, &site); i++)
		vec_push(&ranked, (struct ranked_site){
					  site, site.weight.amount - (i < known ? before[i] : 0) });
	vec_sort(&ranked, by_growth);
	ranked.count = MIN(ranked.count, limit);
	vec_for_each(kept, &ranked)
		site_table__add(&best, NULL, copier__stack(copier, kept->site.stack),
				kept->site.weight);
	vec_free(&ranked);
	return best;
}

static void store_dropped(struct pruner *pruner, struct meter *meter,
			  const struct site_table *before)
{
	struct site_iter sites = site_table__sites(before);
	struct site site;

	while (site_iter__next(&sites, &site)) {
		bool is_whole;
		uint32_t kept = copier__known_part(&pruner->copier, site.stack, &is_whole);

		if (is_whole && site_table__find(&meter->heap.sites, kept))
			continue;
		attic__store(&meter->attic, pruner->fingerprints[site.stack], site.weight);
		pruner->books->dropped_stacks++;
	}
}

static void prune_meter(struct pruner *pruner, struct meter *meter, size_t limit)
{
	struct site_table before = meter->heap.sites;
	struct copier *copier = &pruner->copier;
	struct books *books = pruner->books;
	struct site_iter sites;
	struct site site;

	meter->heap.runtime = copier__string(copier, meter->heap.runtime);
	meter->heap.sites =
		best_of(copier, &before, meter->at_pruning.items, meter->at_pruning.count, limit);
	store_dropped(pruner, meter, &before);
	site_table__clear(&before);
	meter->at_pruning.count = 0;
	for (sites = site_table__sites(&meter->heap.sites); site_iter__next(&sites, &site);) {
		vec_push(&meter->at_pruning, site.weight.amount);
		books__count_site(books, copier->into, site.stack);
	}
}

static void prune_service(struct pruner *pruner, struct service *service, bool is_crowded,
			  size_t meter_limit)
{
	struct copier *copier = &pruner->copier;
	struct books *books = pruner->books;

	copier__relabel(copier, service->entry);
	copier__relabel(copier, service->departed);
	vec_for_each(allocator, &service->allocators) {
		allocator->runtime = copier__string(copier, allocator->runtime);
		allocator->leaves_out = copier__string(copier, allocator->leaves_out);
	}
	service->entry->longest.count = 0;
	vec_for_each(record, &service->worst)
		record->stack = copier__stack(copier, record->stack);
	vec_for_each(kind, &service->entry->pauses) {
		struct site_table before = (*kind)->sites;

		(*kind)->sites =
			best_of(copier, &before, NULL, 0, is_crowded ? KEPT_PAUSE_SITES : SIZE_MAX);
		site_table__clear(&before);
		books->profile->site_count += (*kind)->sites.weights.count;
	}
	vec_for_each(meter, &service->meters)
		prune_meter(pruner, *meter, service__is_current(service, books) ? meter_limit : 0);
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
	size_t all = sites_within(books, SIZE_MAX), limit = all, stored = 0;

	vec_for_each(service, &books->services) {
		vec_for_each(meter, &(*service)->meters)
			stored += (*meter)->attic.weights.count;
	}
	if (stored >= MAX_IN_ATTICS)
		return SIZE_MAX;
	while (limit > 1 && sites_within(books, limit) > all / 2)
		limit = limit * 3 / 4;
	return limit;
}

void books__prune(struct books *books)
{
	struct pruner pruner = { books,
				 { .from = books->profile,
				   .into = profile__new_with(&books->profile->limits) },
				 fingerprint_stacks(books->profile) };
	struct copier *copier = &pruner.copier;
	bool is_crowded = books__fullness(books) > CROWDED;
	size_t limit = is_crowded ? limit_for_meters(books) : SIZE_MAX;

	books->site_count = books->site_bytes = books->profile->site_count = 0;
	vec_for_each(service, &books->services)
		prune_service(&pruner, *service, is_crowded, limit);
	hashmap_for_each(entry, &books->accounts) {
		struct account *account = entry->pointer;

		account->comm = copier__string(copier, account->comm);
	}
	profile__swap_tables(books->profile, copier->into);
	profile__free(copier->into);
	copier__clear(copier);
	free(pruner.fingerprints);
	copier__clear(&books->copier);
	books->pruned_ns = now_ns();
}
