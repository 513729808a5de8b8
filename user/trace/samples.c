#include "trace/samples.h"

#include <math.h>

#include "measure/weight.h"
#include "trace/collector.h"
#include "trace/faults.h"
#include "util/clock.h"

/* Longer than any file may take to read. */
#define MAX_WAIT_NS (20 * NS_PER_S)
/* Of one process, before the next has its turn. */
#define EVENTS_PER_TURN 64
/* In a host-wide trace, one process may fill this part of the table of stacks. */
#define STACK_SHARE 8
#define STACK_TIME_MEMORY 0.98
/* Beyond this, a file was being read for the first time, or the symbolizer was not running. */
#define MAX_STACK_TIME_NS (400 * NS_PER_US)

static void dispatch(struct probes *probes, const struct event_header *event, uint32_t stack)
{
	const void *whole = event;
	void *owner = probes;

	switch (event->type) {
	case EVENT_ALLOC_SAMPLE:
		heap__on_sample(owner, whole, stack);
		break;
	case EVENT_FAULT_SAMPLE:
		faults__on_sample(owner, whole, stack);
		break;
	case EVENT_PAUSE_SAMPLE:
		collector__on_sample(owner, whole, stack);
		break;
	case EVENT_WINDOW_END:
		heap__end_window(owner);
		break;
	default:
		heap__on_block(owner, whole);
	}
}

static void add_to_counter(__u64 *counter, double amount)
{
	__atomic_fetch_add(counter, (__u64)llround(amount), __ATOMIC_RELAXED);
}

/* Counts it as the kernel does one that finds the ring full. */
static void lose(struct probes *probes, const struct sample_event *sample)
{
	struct weight weight = sample_weight(sample->size, sample->weight, sample->interval);

	if (sample->header.type == EVENT_PAUSE_SAMPLE) {
		dispatch(probes, &sample->header, STACK_LOST);
		return;
	}
	add_to_counter(&probes->channel->lost_samples, 1);
	if (sample->window)
		return;
	add_to_counter(&probes->channel->lost_bytes, weight.amount);
	add_to_counter(&probes->channel->lost_objects, weight.objects);
}

static uint32_t add_stack(struct probes *probes, const struct queued_event *event)
{
	struct tracee *tracee = probes->tracee;
	struct profile *profile = tracee->session->profile;
	uint32_t before = profile->stacks.count, stack;

	profile->refuses_new_stacks = tracee->session->is_host_wide &&
				      tracee->added_stacks >= profile->limits.stacks / STACK_SHARE;
	stack = named_stack__add(event->stack, profile);
	profile->refuses_new_stacks = false;
	tracee->added_stacks += profile->stacks.count - before;
	probes->stack_ns =
		probes->stack_ns * STACK_TIME_MEMORY +
		(double)MIN(event->naming_ns, MAX_STACK_TIME_NS) * (1 - STACK_TIME_MEMORY);
	return stack;
}

/* Returns whether it stopped at the limit. */
static bool deliver(struct tracee *tracee, size_t limit)
{
	const struct queued_event *event;

	for (; limit && (event = stack_queue__peek(tracee->stacks)); limit--) {
		struct probes *probes =
			kernel__channel_owner(tracee->session->kernel, event->header->channel);

		if (event->is_lost)
			lose(probes, (const struct sample_event *)event->header);
		else
			dispatch(probes, event->header,
				 event->stack ? add_stack(probes, event) : STACK_UNSAMPLED);
		stack_queue__pop(tracee->stacks);
	}
	return !limit;
}

/* It is never lost. If it finds no room, the samples that hold it up are. */
static void submit_in_order(struct probes *probes, const struct event_header *event, size_t size)
{
	struct tracee *tracee = probes->tracee;

	if (samples__oldest_ns(tracee) != UINT64_MAX) {
		if (stack_queue__add_event(tracee->stacks, event, size))
			return;
		stack_queue__give_up(tracee->stacks);
		deliver(tracee, SIZE_MAX);
	}
	dispatch(probes, event, STACK_UNSAMPLED);
}

static struct sample_origin origin_of(const struct probes *probes,
				      const struct sample_event *sample)
{
	const struct instance *language = probes__language(probes);
	struct sample_origin origin = { .in_wrapper =
						probes->plan && probes->plan->facts.is_wrapper };

	if (language) {
		origin.language = &language->plan->runtime->language;
		origin.file = language->process.file;
		origin.bias = language->process.bias;
		origin.facts = language->process.own_facts;
		origin.mapped_ns = language->mapped_ns;
		origin.is_own_block =
			language == probes->instance && sample->header.type == EVENT_ALLOC_SAMPLE;
	}
	return origin;
}

static bool has_stack(const struct tracee *tracee, const struct sample_event *sample)
{
	/* A channel that saw nothing before an exec takes the next program for its own. */
	if (sample->header.type == EVENT_FAULT_SAMPLE)
		return !tracee->replaced || sample->header.time_ns <= tracee->profile->end_ns;
	return sample->header.type == EVENT_PAUSE_SAMPLE || sample->probe_id != PROBE_ID_NO_STACK;
}

void samples__submit(struct probes *probes, const struct event_header *event, size_t size)
{
	const struct sample_event *sample = (const struct sample_event *)event;
	struct tracee *tracee = probes->tracee;
	struct sample_origin origin;

	if (size < sizeof(*sample) || !has_stack(tracee, sample)) {
		submit_in_order(probes, event, MIN(size, sizeof(*sample)));
		return;
	}
	if (!tracee->stacks)
		tracee->stacks = stack_queue__new(tracee->session->symbolizer, &tracee->process,
						  &tracee->space, tracee->born_ns);
	origin = origin_of(probes, sample);
	if (!stack_queue__add_sample(tracee->stacks, sample, &origin))
		lose(probes, sample);
}

void samples__end_window(struct heap *heap)
{
	struct event_header end = { EVENT_WINDOW_END, heap->probes.channel->id, now_ns() };

	submit_in_order(&heap->probes, &end, sizeof(end));
}

static void back_off(const struct tracee *tracee)
{
	uint64_t backoff = stack_queue__backoff(tracee->stacks);

	vec_for_each(probes, &tracee->probes)
		WRITE_ONCE((*probes)->channel->sampler.backoff, backoff);
	if (tracee->faults)
		WRITE_ONCE(tracee->faults->probes.channel->sampler.backoff, backoff);
}

bool samples__deliver(struct tracee *tracee, uint64_t now)
{
	bool has_more;

	if (samples__oldest_ns(tracee) == UINT64_MAX)
		return false;
	if (now > samples__oldest_ns(tracee) + MAX_WAIT_NS && !stack_queue__peek(tracee->stacks)) {
		diagnose_naming_stalled(tracee__about(tracee), MAX_WAIT_NS);
		stack_queue__give_up(tracee->stacks);
	}
	has_more = deliver(tracee, EVENTS_PER_TURN);
	back_off(tracee);
	return has_more;
}

uint64_t samples__oldest_ns(const struct tracee *tracee)
{
	return tracee->stacks ? stack_queue__oldest_ns(tracee->stacks) : UINT64_MAX;
}
