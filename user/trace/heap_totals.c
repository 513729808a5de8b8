/* From a heap's counters, bursts and samples to its totals. */
#include <math.h>

#include "trace/heap.h"
#include "trace/tracee.h"

/* How far a refill heap's samples are scaled up to its runtime's own count. */
#define MAX_REFILL_SCALE 1.5
#define MAX_BURST_SCALE 4.0
#define UNSAMPLED_SLACK (16 << 20)

static void add_up_probes(struct heap *heap)
{
	struct heap_profile *totals = &heap->totals;
	double counted = (double)heap->probes.collected.bytes;
	struct estimated_totals rest = { .spread = 1 };

	totals->estimated = heap->bursts.cpu_ns > 0 || (heap->in_bursts && !counted);
	totals->method = totals->estimated ? METHOD_BURST : METHOD_EVERY_CALL;
	totals->windows = heap->bursts.estimate.windows;
	if (totals->estimated && !bursts__totals(&heap->bursts, &rest))
		rest.bytes = rest.objects = NAN;
	totals->bytes = counted + rest.bytes;
	totals->objects = (double)heap->probes.collected.objects + rest.objects;
	totals->bytes_low = counted + fmax(rest.bytes / rest.spread, 0);
	totals->bytes_high = counted + rest.bytes * rest.spread;
}

/* A slow path that a program never takes must not have its bytes put down to those that it does. */
static void set_aside_unsampled(struct heap *heap, double exact, double seen)
{
	double scale = heap->totals.estimated ? MAX_BURST_SCALE : MAX_REFILL_SCALE;
	double more = exact - seen - heap->unsampled_bytes;

	if (more <= 0 || exact <= seen * scale + UNSAMPLED_SLACK)
		return;
	heap->unsampled_bytes += more;
	profile__add_allocation(heap->probes.session->profile, heap->profile, STACK_UNSAMPLED,
				(struct weight){ .amount = more });
}

static void scale_to_own_counter(struct heap *heap)
{
	struct heap_profile *totals = &heap->totals;
	struct instance *instance = heap->probes.instance;
	double counted = (double)heap->probes.collected.bytes;
	double seen = counted + heap->bursts.estimate.bytes + heap->bursts.large.amount;
	double objects = (double)heap->probes.collected.objects + heap->bursts.estimate.objects +
			 heap->bursts.large.objects;
	double exact = instance__count_bytes(instance, seen);

	totals->method = METHOD_REFILL;
	if (isnan(exact) && !heap->probes.set->probes.count)
		totals->bytes = totals->objects = totals->bytes_low = totals->bytes_high = NAN;
	if (isnan(exact))
		return;
	/* A count that is taken at each collection lags behind. */
	if (!instance->was_polled)
		exact = fmax(exact, counted);
	set_aside_unsampled(heap, exact, seen);
	heap->probes.tracee->has_results |= exact > 0;
	/* A count that is taken only in bursts misses what came before the first and after the
	 * last. */
	if (totals->estimated && !instance->was_polled && !instance->collector)
		totals->bytes_high = fmax(totals->bytes_high, exact);
	else
		totals->bytes_high = exact;
	totals->bytes = totals->bytes_low = exact;
	totals->objects = seen > 0 ? round(objects * (exact - heap->unsampled_bytes) / seen) : NAN;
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
	add_up_probes(heap);
	if (heap__method(heap) == METHOD_REFILL)
		scale_to_own_counter(heap);
	else if (heap__method(heap) == METHOD_PRELOAD)
		bound_sampling_error(heap);
}
