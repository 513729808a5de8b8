#include "trace/instance.h"

#include <math.h>

#include "trace/collector.h"
#include "trace/heap.h"
#include "trace/tracee.h"

static void poll_counter(struct instance *instance, double seen)
{
	const struct runtime *runtime = instance->plan->runtime;
	uint64_t bytes;

	if (!runtime->read_allocated || !runtime->read_allocated(&instance->process, &bytes) ||
	    bytes < instance->last_poll)
		return;
	/* What came before the counter could first be read is known from the probes alone. */
	if (!instance->was_polled)
		instance->first_poll = bytes - MIN((uint64_t)seen, bytes);
	instance->was_polled = true;
	instance->last_poll = bytes;
	instance->seen_at_last_poll = seen;
}

struct instance *instance__new(struct tracee *tracee, struct elf_file *file, uint64_t bias,
			       const struct runtime_plan *plan)
{
	struct instance *instance = xmalloc(sizeof(*instance));

	*instance = (struct instance){
		.tracee = tracee,
		.plan = plan,
		.process = {
			.process = &tracee->process,
			.space = &tracee->space,
			.file = elf_file__get(file),
			.bias = bias,
			.facts = &plan->facts,
		},
	};
	if (plan->runtime->open)
		plan->runtime->open(&instance->process);
	poll_counter(instance, 0);
	return instance;
}

void instance__free(struct instance *instance)
{
	if (instance->heap)
		heap__free(instance->heap);
	if (instance->collector)
		collector__free(instance->collector);
	if (instance->plan->runtime->close)
		instance->plan->runtime->close(&instance->process);
	elf_file__put(instance->process.file);
	free(instance);
}

static void add_reported(const struct probes *probes, double *bytes)
{
	if (READ_ONCE(probes->channel->knows_allocated))
		*bytes = fmax(*bytes, 0) + (double)READ_ONCE(probes->channel->allocated);
}

double instance__count_bytes(struct instance *instance, double seen)
{
	double reported = NAN;

	poll_counter(instance, seen);
	if (instance->was_polled)
		return (double)(instance->last_poll - instance->first_poll) +
		       fmax(seen - instance->seen_at_last_poll, 0);
	if (instance->collector)
		add_reported(&instance->collector->probes, &reported);
	add_reported(&instance->heap->probes, &reported);
	return reported;
}
