/* Puts the totals that a heap's source works out into the profile. */
#include <math.h>

#include "profile/sites.h"
#include "trace/heap.h"
#include "trace/tracee.h"

/* More bursts may explain bytes that were set aside before. Intervals get each of them once. */
static void set_aside(struct heap *heap, double unsampled_bytes)
{
	double more = fmax(unsampled_bytes - heap->most_unsampled_bytes, 0);
	struct weight *aside;

	if (more > 0)
		profile__add_allocation(heap->probes.session->profile, heap->samples,
					STACK_UNSAMPLED, (struct weight){ .amount = more });
	aside = site_table__find(&heap->samples->sites, STACK_UNSAMPLED);
	if (aside)
		aside->amount =
			fmax(aside->amount + unsampled_bytes - heap->unsampled_bytes - more, 0);
	heap->unsampled_bytes = unsampled_bytes;
	heap->most_unsampled_bytes += more;
}

/* A sample of one part stands for more than one of the other. */
static void pass_on_new_samples(struct heap *part)
{
	struct site_table *new_sites = &part->totals.new_sites;
	double factor = (part->totals.bytes - part->unsampled_bytes) / part->seen.weights;

	site_table__absorb(&part->profile->new_sites, site_table__sites(new_sites),
			   isnormal(factor) ? factor : 1);
	site_table__clear(new_sites);
}

void heap__work_out_totals(struct heap *heap)
{
	struct heap_totals found = heap->source->totals(heap);
	const struct observations *seen = &heap->seen;
	struct heap_profile *totals = &heap->totals;

	heap->probes.tracee->has_results |= found.bytes > 0;
	totals->method = found.has_gap ? heap->source->method_with_gaps : heap->source->method;
	totals->estimated = found.estimated;
	totals->bytes = found.bytes;
	totals->objects = found.objects;
	totals->bytes_low = found.bytes_low;
	totals->bytes_high = found.bytes_high;
	totals->coverage = found.coverage;
	totals->effective_samples = found.effective_samples;
	totals->bursts = (struct burst_sums){
		.direct_bytes = seen->counted.bytes + seen->large.bytes,
		.direct_objects = seen->counted.objects + seen->large.objects,
		.window_bytes = seen->bursts.bytes[BOUND_LIKELY],
		.window_objects = seen->bursts.objects,
		.window_cpu_ns = seen->bursts.cpu_ns,
		.unwatched_cpu_ns = spans__gap_work_ns(&seen->spans),
	};
	totals->windows = seen->bursts.windows;
	set_aside(heap, found.unsampled_bytes);
	pass_on_new_samples(heap);
}

static void add_fitted(const struct heap *part)
{
	struct site_iter sites = heap_profile__sites(&part->totals);
	struct site site;

	part->profile->samples += part->totals.samples;
	while (site_iter__next(&sites, &site))
		site_table__add(&part->profile->sites, part->probes.session->profile, site.stack,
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
