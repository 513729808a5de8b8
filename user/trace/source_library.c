/* Code in the process samples for its allocator, and fires a probe only for a sample. */
#include "gctrace/sampler_library.h"
#include "trace/heap.h"
#include "trace/tracee.h"

static bool serves(const struct instance *instance)
{
	return instance->plan->runtime->kind == RUNTIME_SAMPLER;
}

static struct heap_totals totals(struct heap *heap)
{
	return totals__from_probes(&heap->seen);
}

/*
 * Under --inject --live, each free that goes round the sampler library traps. That is the one cost
 * of such a heap which the program decides, so it is held to the budget.
 */
static void judge(struct heap *heap, const struct duty_stretch *stretch)
{
	struct probes *probes = &heap->probes;
	struct session *session = probes->session;
	double spent_ns = (double)probes__take(probes, entry_free_ns);

	if (!probes->set->elsewhere.count ||
	    !governor__evicts(&session->governor, spent_ns, stretch->wall_ns, stretch->spenders))
		return;
	heap__stop_following(heap);
	diagnose_sampler_misses_frees(probes__about(probes),
				      session->options->sampler_library ?: SAMPLER_LIBRARY);
}

const struct source library_source = {
	.method = METHOD_PRELOAD,
	.method_with_gaps = METHOD_PRELOAD,
	.samples_in_target = true,
	.serves = serves,
	.turn_on = probes__attach,
	.turn_off = probes__detach,
	.totals = totals,
	.judge = judge,
};
