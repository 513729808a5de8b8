/* From a heap's counters, bursts and samples to its totals. */
#include <math.h>

#include "profile/sites.h"
#include "trace/heap.h"
#include "trace/tracee.h"

/* How far a refill heap's samples are scaled up to its runtime's own count. */
#define MAX_REFILL_SCALE 1.5
#define MAX_BURST_SCALE 4.0
#define UNSAMPLED_SLACK (16 << 20)
#define MAX_UNSEEN_SHARE 0.25
#define UNSEEN_SPREAD 10

/*
 * A heap that only had to wait for its seat, or whose slow paths sat out a clump, is taken to have
 * allocated meanwhile as it has otherwise.
 */
static bool extrapolate(const struct heap *heap, struct estimated_totals *rest)
{
	double unseen = heap->bursts.cpu_ns / fmax(heap->counted_cpu_ns, 1);
	bool is_typical = heap__method(heap) == METHOD_REFILL
				  ? !heap->in_bursts
				  : heap->is_seated && !heap->was_evicted;

	if (!is_typical || unseen > MAX_UNSEEN_SHARE)
		return false;
	*rest = (struct estimated_totals){ .bytes = (double)heap->probes.collected.bytes * unseen,
					   .objects =
						   (double)heap->probes.collected.objects * unseen,
					   .spread = UNSEEN_SPREAD };
	return true;
}

static void add_up_probes(struct heap *heap)
{
	struct heap_profile *totals = &heap->totals;
	double counted = (double)heap->probes.collected.bytes;
	struct estimated_totals rest = { .spread = 1 };

	totals->estimated = heap->bursts.cpu_ns > 0 || (heap->in_bursts && !counted);
	totals->method = totals->estimated ? METHOD_BURST : METHOD_EVERY_CALL;
	totals->windows = heap->bursts.estimate.windows;
	if (totals->estimated && !bursts__totals(&heap->bursts, &rest) && !extrapolate(heap, &rest))
		rest.bytes = rest.objects = NAN;
	totals->bytes = counted + rest.bytes;
	totals->objects = (double)heap->probes.collected.objects + rest.objects;
	totals->bytes_low = counted + fmax(rest.bytes / rest.spread, 0);
	totals->bytes_high = counted + rest.bytes * rest.spread;
}

/* Bursts that had seen too little at first have caught up. */
static void give_back_unsampled(struct heap *heap)
{
	struct weight *aside = site_table__find(&heap->samples->sites, STACK_UNSAMPLED);

	if (aside)
		aside->amount = fmax(aside->amount - heap->unsampled_bytes, 0);
	heap->unsampled_bytes = 0;
}

/* A slow path that a program never takes must not have its bytes put down to those that it does. */
static void set_aside_unsampled(struct heap *heap, double exact, double seen)
{
	double scale = heap->totals.estimated ? MAX_BURST_SCALE : MAX_REFILL_SCALE;
	double more = exact - seen - heap->unsampled_bytes;

	if (heap->totals.estimated && exact <= seen * scale)
		give_back_unsampled(heap);
	if (more <= 0 || exact <= seen * scale + UNSAMPLED_SLACK)
		return;
	heap->unsampled_bytes += more;
	profile__add_allocation(heap->probes.session->profile, heap->samples, STACK_UNSAMPLED,
				(struct weight){ .amount = more });
}

static struct seen_bytes seen_by(const struct heap *heap)
{
	return (struct seen_bytes){ (double)heap->probes.collected.bytes,
				    heap->bursts.estimate.bytes + heap->bursts.large.amount };
}

/* What it may have missed while it was left to bursts; only good for comparing two parts. */
static double claim_of(const struct heap *heap)
{
	const struct bursts *bursts = &heap->bursts;

	if (bursts->cpu_ns <= 0)
		return 0;
	if (bursts->estimate.cpu_ns <= 0)
		return (double)heap->probes.collected.bytes / fmax(heap->counted_cpu_ns, 1) *
		       bursts->cpu_ns;
	return (bursts->estimate.bytes + bursts->large.amount) * bursts->cpu_ns /
	       bursts->estimate.cpu_ns;
}

static void scale_to_own_counter(struct heap *heap, double exact)
{
	struct heap_profile *totals = &heap->totals;
	struct instance *instance = heap->probes.instance;
	double counted = (double)heap->probes.collected.bytes;
	double seen = counted + seen_by(heap).estimated;
	double objects = (double)heap->probes.collected.objects + heap->bursts.estimate.objects +
			 heap->bursts.large.objects;

	totals->method = METHOD_REFILL;
	/* With no site, or a reader that could make no sense of one, 0 would be a guess. */
	if (isnan(exact) && (!heap->probes.set->probes.count || heap->probes.collected.nonsense))
		totals->bytes = totals->objects = totals->bytes_low = totals->bytes_high = NAN;
	if (isnan(exact))
		return;
	/* A count that is taken at each collection lags behind. */
	if (!instance->was_polled)
		exact = fmax(exact, counted);
	set_aside_unsampled(heap, exact, seen);
	heap->probes.tracee->has_results |= exact > 0;
	/*
	 * A count that is taken only in bursts misses what came before the first and after the
	 * last.
	 */
	if (totals->estimated && !instance->was_polled && !instance->collector)
		totals->bytes_high = fmax(totals->bytes_high, exact);
	else
		totals->bytes_high = exact;
	totals->bytes = totals->bytes_low = exact;
	/* What bursts missed is like what they saw. What takes no slow path may be anything. */
	if (seen > 0 && (totals->estimated || heap->unsampled_bytes <= exact * MAX_UNSEEN_SHARE))
		totals->objects = round(objects * exact / seen);
	else
		totals->objects = exact > 0 ? NAN : 0;
}

/* What bursts missed after the counter's last reading goes into the range, and not the total. */
static void allow_for_tail(struct heap *heap, double exact)
{
	if (heap->totals.estimated)
		heap->totals.bytes_high += fmax(heap->probes.instance->likely_most - exact, 0);
}

static void take_own_counter(struct heap *heap)
{
	double exact = instance__count_bytes(heap->probes.instance, seen_by(heap));

	scale_to_own_counter(heap, exact);
	allow_for_tail(heap, exact);
}

/* Large blocks that were all seen keep their exact sum, and the other part has the rest. */
static void share_own_counter(struct heap *pooled, struct heap *direct)
{
	struct seen_bytes seen = { seen_by(pooled).counted + seen_by(direct).counted,
				   seen_by(pooled).estimated + seen_by(direct).estimated };
	double exact = instance__count_bytes(pooled->probes.instance, seen);
	double large = (double)direct->probes.collected.bytes;
	double unseen = exact - large - (double)pooled->probes.collected.bytes;
	double claim = claim_of(direct);

	if (claim > 0 && unseen > 0)
		large += round(unseen * claim / (claim + claim_of(pooled)));
	if (isnan(exact) || exact < large)
		large = exact;
	scale_to_own_counter(direct, large);
	scale_to_own_counter(pooled, exact - large);
	allow_for_tail(pooled->totals.estimated ? pooled : direct, exact);
}

/* The kernel sums the target's weights exactly; what is unsure is the target's own sampling. */
static void bound_sampling_error(struct heap *heap)
{
	struct heap_profile *totals = &heap->totals;
	double error = 2 * sqrt(heap->variance);

	totals->method = METHOD_PRELOAD;
	totals->estimated = heap->variance > 0;
	totals->bytes_low = fmax(totals->bytes - error, 0);
	totals->bytes_high = totals->bytes + error;
}

void heap__work_out_totals(struct heap *heap)
{
	struct instance *instance = heap->probes.instance;

	add_up_probes(heap);
	/* The direct part is brought up to date after the other. */
	if (heap == instance->direct)
		share_own_counter(instance->heap, heap);
	else if (heap__method(heap) == METHOD_REFILL && !instance->direct)
		take_own_counter(heap);
	else if (heap__method(heap) == METHOD_PRELOAD)
		bound_sampling_error(heap);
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
