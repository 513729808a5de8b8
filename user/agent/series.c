/*
 * A service's allocations. Totals count at once. Stacks follow: what the totals have grown by is
 * shared out among the samples that have come meanwhile, in whole numbers. Once the counters are
 * crowded, a small stack that is new goes to its callers for good: moving a value later would make
 * another one fall.
 */
#include <math.h>

#include "agent/counters.h"

#define NEARLY_FULL 0.9
/* Of the pending samples: such a stack gets in even when the counters are crowded. */
#define NOTABLE_SHARE 0.02
#define SAMPLE_PATIENCE_NS NS_PER_MINUTE

/* Finds the one with the same runtime, method and certainty, or adds it. */
static struct series *series_like(struct service *service, const struct heap_profile *wanted,
				  bool has_only_shares)
{
	struct series *series;

	vec_for_each(known, &service->series) {
		const struct heap_profile *its = &(*known)->heap;

		if (its->runtime == wanted->runtime && its->method == wanted->method &&
		    its->estimated == wanted->estimated &&
		    (*known)->has_only_shares == has_only_shares)
			return *known;
	}
	series = xmalloc(sizeof(*series));
	*series = (struct series){ .heap = *wanted, .has_only_shares = has_only_shares };
	vec_push(&service->series, series);
	return series;
}

void series__free(struct series *series)
{
	site_table__clear(&series->heap.sites);
	site_table__clear(&series->pending.sites);
	vec_free(&series->at_pruning);
	hashmap__clear(&series->pruned_places);
	vec_free(&series->pruned);
	free(series);
}

/* The stack for what is folded into these callers; or into theirs, if room is short. */
static uint32_t fold(struct counters *counters, const struct series *series, uint32_t callers)
{
	struct profile *profile = counters->profile;
	struct frame frame = { .name = profile__label(profile, FOLDED_FRAME_NAME) };
	struct stack_node node = { callers, profile__frame(profile, &frame) };

	counters->folded_stacks++;
	while (node.parent && counters__fullness(counters) >= NEARLY_FULL &&
	       !site_table__find(&series->heap.sites,
				 interner__find(&profile->stacks, &node, sizeof(node))))
		node.parent = profile__stack_at(profile, node.parent)->parent;
	return profile__push_frame(profile, node.parent, node.frame);
}

static bool has_room_for(const struct counters *counters, const struct series *series,
			 bool is_notable)
{
	double fullness = counters__fullness(counters);
	double fair_share = MAX_SERIES_SITES * CROWDED / (double)(counters->services.count + 1);

	return fullness < CROWDED ||
	       (fullness < 1 &&
		(is_notable || (double)series->heap.sites.weights.count < fair_share));
}

static void add_samples(struct series *series, struct counters *counters,
			const struct site_table *table)
{
	struct site_iter sites = site_table__sites(table);
	struct heap_profile *pending = &series->pending;
	struct site site;

	pending->pooled_bytes += site_iter__sampled(sites).amount;
	while (site_iter__next(&sites, &site)) {
		bool is_whole,
			is_notable = site.weight.amount >= pending->pooled_bytes * NOTABLE_SHARE;
		uint32_t stack = copier__known_part(&counters->copier, site.stack, &is_whole);

		if (site.weight.amount < 1)
			continue;
		if (!is_whole ||
		    (stack > STACK_UNSAMPLED && !site_table__find(&series->heap.sites, stack)))
			stack = has_room_for(counters, series, is_notable)
					? copier__stack(&counters->copier, site.stack)
					: fold(counters, series, stack);
		series__add_site(series, counters, stack);
		site_table__add(&pending->sites, NULL, stack, site.weight);
	}
}

void service__add_allocations(struct service *service, struct counters *counters,
			      const struct heap_profile *heap, const struct heap_interval *interval)
{
	const struct growth *bytes = &interval->growth[TOTAL_BYTES];
	double objects = interval->growth[TOTAL_OBJECTS].gain;
	bool is_counted_again = heap->method == METHOD_BURST && !interval->is_rough;
	struct heap_profile labels = {
		.runtime = copier__string(&counters->copier, heap->runtime),
		.method = is_counted_again ? METHOD_EVERY_CALL : heap->method,
		.estimated = !is_counted_again && (heap->estimated || isnan(heap->bytes)),
		.coverage = NAN,
	};
	struct series *series = series_like(service, &labels, false);
	struct range gain = { bytes->gain, bytes->gain, bytes->gain };

	if (interval->is_rough && !bytes->ends_unknown)
		gain = heap_profile__part_of_estimate(heap, bytes->gain);
	series->heap.bytes += gain.value;
	series->heap.objects += objects;
	series->heap.bytes_low += fmax(gain.low, 0);
	/* With no upper bound, the sum has none from then on. */
	series->heap.bytes_high += gain.value ? gain.high : 0;
	/* A total that has just become known is that of earlier samples too, which are shown
	 * already. */
	if (interval->is_rough && (bytes->starts_unknown || bytes->ends_unknown)) {
		labels.estimated = true;
		series = series_like(service, &labels, true);
		series->pending.bytes = series->pending.objects = NAN;
	}
	if (!series->pending.bytes)
		series->pending_ns = interval->end_ns;
	series->pending.bytes += gain.value;
	series->pending.objects += objects;
	add_samples(series, counters, &interval->sites);
}

/* The next part of a sum, so that the parts are whole and add up to it. */
static double whole_part(double *sum, double part)
{
	double before = round(*sum);

	return round(*sum += part) - before;
}

void series__update_stacks(struct series *series, bool is_final)
{
	struct heap_profile *pending = &series->pending;
	struct site_iter sites = heap_profile__sites(pending);
	struct weight sum = { 0 };
	struct site site;

	/* A runtime's own count may come after its samples, and a slow process's samples long
	 * after. */
	if (!pending->bytes ||
	    (!pending->sites.weights.count && !is_final && series->heap.samples &&
	     now_ns() - series->pending_ns < SAMPLE_PATIENCE_NS))
		return;
	while (site_iter__next(&sites, &site)) {
		site.weight.amount = whole_part(&sum.amount, site.weight.amount);
		site.weight.objects = whole_part(&sum.objects, site.weight.objects);
		site_table__add(&series->heap.sites, NULL, site.stack, site.weight);
		series->heap.samples += site.weight.samples;
	}
	site_table__clear(&pending->sites);
	*pending = (struct heap_profile){ 0 };
}
