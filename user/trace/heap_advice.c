/* What to tell the user of a heap that has probes where the sampler library would do better. */
#include "gctrace/sampler_library.h"
#include "trace/heap.h"
#include "trace/tracee.h"

void heap__recommend_injection(const struct heap *heap)
{
	struct tracee *tracee = heap->probes.tracee;
	const struct trace_options *options = tracee->session->options;

	if (!options->could_inject || !tracee->is_target || tracee->was_surveyed ||
	    !heap->probes.instance->could_be_wrapped)
		return;
	tracee->was_surveyed = true;
	if (options->could_inject(&tracee->process, &tracee->space))
		session__note(
			tracee->session,
			"Process %d allocates too fast to probe every call. --inject loads a sampler into it, for closer totals and a cheap --live.",
			tracee->process.pid);
}

void heap__explain_method(const struct heap *heap)
{
	const struct probes *probes = &heap->probes;
	const struct trace_options *options = probes->session->options;
	const struct runtime *runtime = probes->plan->runtime;

	if (!options->expects_sampler || heap__method(heap) != METHOD_EVERY_CALL ||
	    runtime->user_points || !heap->profile->samples)
		return;
	if (!probes->instance->could_be_wrapped)
		session__note(
			probes->session,
			"%s got probes in place of the sampler library, which cannot stand in front of an allocator that is linked into the program or called by names of its own.",
			runtime->name);
	else if (options->injects && (probes->tracee->born_ns || !probes->tracee->is_target))
		session__note(
			probes->session,
			"%s got probes in a program without the sampler library: --inject loads it only into the processes that -p names, and exec unloads it.",
			runtime->name);
	else
		session__note(
			probes->session,
			"%s got probes, since the sampler library was not loaded in front of it. Start the program with LD_PRELOAD=%s.",
			runtime->name, options->sampler_library ?: SAMPLER_LIBRARY);
}
