/* A probe on each entry point of an allocator: exact while it is on, at a trap for every call. */
#include "trace/heap.h"
#include "trace/tracee.h"

/* Each probe costs a walk over the file's mappers, so most windows skip the unused entry points. */
#define FULL_WINDOW_EVERY 8

static struct heap_totals totals(struct heap *heap)
{
	return totals__from_probes(&heap->seen);
}

static void observe(struct heap *heap, struct tally counted)
{
	observations__note_rate(&heap->seen, counted.bytes, counted.objects,
				heap->probes.tracee->work_ns);
	/* It only had to wait for its slot. */
	heap->seen.gap_is_typical =
		duty__holds_slot(&heap->duty, &heap->probes.session->governor) &&
		!heap->duty.was_evicted;
}

static struct window_plan plan_window(const struct bursts *bursts)
{
	return (struct window_plan){
		.length_ns = WINDOW_NS,
		.skips_unused = bursts->started % FULL_WINDOW_EVERY != 0,
		.has_echo = true,
		.max_interval = LARGE_BLOCK,
	};
}

const struct source entry_probes_source = {
	.method = METHOD_EVERY_CALL,
	.method_with_gaps = METHOD_BURST,
	.turn_on = probes__attach,
	.turn_off = probes__detach,
	.totals = totals,
	.observe = observe,
	.plan_window = plan_window,
};
