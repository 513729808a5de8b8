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
		diagnose_injection_advised(tracee__about(tracee));
}

void heap__explain_method(const struct heap *heap)
{
	const struct probes *probes = &heap->probes;
	const struct trace_options *options = probes->session->options;
	const struct runtime *runtime = probes->plan->runtime;

	if (!options->expects_sampler || heap->source->method != METHOD_EVERY_CALL ||
	    runtime->kind == RUNTIME_USER_DEFINED || !heap->profile->samples)
		return;
	if (!probes->instance->could_be_wrapped)
		diagnose_sampler_cannot_wrap(probes__about(probes));
	else if (options->injects && (probes->tracee->born_ns || !probes->tracee->is_target))
		diagnose_sampler_not_injected(probes__about(probes));
	else
		diagnose_sampler_not_loaded(probes__about(probes),
					    options->sampler_library ?: SAMPLER_LIBRARY);
}
