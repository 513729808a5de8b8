/* Brings what was observed of a heap, and its runtime's own count, to trace/totals.h. */
#include <math.h>

#include "profile/sites.h"
#include "trace/evidence.h"
#include "trace/heap.h"
#include "trace/tracee.h"

/* More bursts may explain bytes that were set aside before. */
static void set_aside(struct heap *heap, double unsampled_bytes)
{
	struct weight *aside = site_table__find(&heap->samples->sites, STACK_UNSAMPLED);
	double more = unsampled_bytes - heap->unsampled_bytes;

	heap->unsampled_bytes = unsampled_bytes;
	if (more > 0)
		profile__add_allocation(heap->probes.session->profile, heap->samples,
					STACK_UNSAMPLED, (struct weight){ .amount = more });
	else if (aside)
		aside->amount = fmax(aside->amount + more, 0);
}

static void assign(struct heap *heap, struct heap_totals found)
{
	struct heap_profile *totals = &heap->totals;
	enum method method = heap__method(heap);

	totals->method = method == METHOD_EVERY_CALL && found.has_gap ? METHOD_BURST : method;
	totals->estimated = found.estimated;
	totals->bytes = found.bytes;
	totals->objects = found.objects;
	totals->bytes_low = found.bytes_low;
	totals->bytes_high = found.bytes_high;
	totals->coverage = found.coverage;
	totals->effective_samples = found.effective_samples;
	totals->unwatched_cpu_ns = spans__gap_work_ns(&heap->seen.spans);
	totals->windows = heap->seen.bursts.windows;
	set_aside(heap, found.unsampled_bytes);
}

static struct seen_bytes seen_by(const struct heap *heap)
{
	if (!heap)
		return (struct seen_bytes){ 0 };
	return (struct seen_bytes){
		heap->seen.counted.bytes,
		heap->seen.bursts.windows ? totals__of_gap(&heap->seen).bytes[BOUND_LIKELY] : 0,
	};
}

static void take_probes_alone(struct heap *heap)
{
	struct heap_totals found = totals__from_probes(&heap->seen);

	/* With no site, or a reader that could make no sense of one, 0 would be a guess. */
	if (heap__method(heap) == METHOD_REFILL &&
	    (!heap->probes.set->probes.count || heap->probes.collected.nonsense))
		found.bytes = found.objects = found.bytes_low = found.bytes_high = NAN;
	assign(heap, found);
}

/* `unread` is how much may have come after the count was last read. */
static void take_count(struct heap *heap, double count, double unread)
{
	const struct instance *instance = heap->probes.instance;
	double error = instance->has_tail ? heap->seen.stride : 0, most;

	error = fmax(error, (double)MAX(instance->first_lag, instance->last_lag));
	/* A count that is taken at each collection lags behind. */
	if (!instance->was_polled)
		count = fmax(count, heap->seen.counted.bytes);
	most = count + unread;
	/* One that only these probes take misses what came while they were off. */
	if (!instance->was_polled && !instance->collector) {
		double by_probes = totals__from_probes(&heap->seen).bytes_high;

		most = by_probes < most ? most : by_probes;
	}
	heap->probes.tracee->has_results |= count > 0;
	assign(heap, totals__from_count(&heap->seen, count, most, error));
}

static void take_own_count(struct instance *instance)
{
	struct heap *pooled = instance->heap, *direct = instance->direct;
	struct seen_bytes seen = { seen_by(pooled).counted + seen_by(direct).counted,
				   seen_by(pooled).estimated + seen_by(direct).estimated };
	double count = instance__count_bytes(instance, seen);
	double unread = fmax(instance->likely_most - count, 0), large = 0;
	bool pooled_has_gap = spans__have_gap(&pooled->seen.spans);

	if (isnan(count)) {
		take_probes_alone(pooled);
		if (direct)
			take_probes_alone(direct);
		return;
	}
	if (direct) {
		large = totals__direct_part(&pooled->seen, &direct->seen, count);
		take_count(direct, large,
			   !pooled_has_gap && spans__have_gap(&direct->seen.spans) ? unread : 0);
	}
	/* Hits stand in for the last reading, if there are any. */
	take_count(pooled, count - large,
		   pooled_has_gap || !pooled->seen.stride || evidence__is_blind(&pooled->probes)
			   ? unread
			   : 0);
}

void heap__work_out_totals(struct heap *heap)
{
	struct instance *instance = heap->probes.instance;

	if (heap__method(heap) != METHOD_REFILL)
		take_probes_alone(heap);
	/* The direct part is brought up to date after the other. */
	else if (heap == (instance->direct ?: instance->heap))
		take_own_count(instance);
}

static void add_fitted(const struct heap *part)
{
	struct site_iter sites = heap_profile__sites(&part->totals);
	struct site site;

	while (site_iter__next(&sites, &site))
		profile__add_allocation(part->probes.session->profile, part->profile, site.stack,
					site.weight);
}

void heap__publish_parts(struct heap *heap)
{
	const struct instance *instance = heap->probes.instance;

	if (heap->samples == heap->profile || heap != instance->heap)
		return;
	profile__clear_allocations(heap->probes.session->profile, heap->profile);
	add_fitted(heap);
	if (instance->direct)
		add_fitted(instance->direct);
}
