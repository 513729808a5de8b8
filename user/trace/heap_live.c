/* --live for one heap: whether its blocks can be followed, and what to tell the user if not. */
#include <math.h>

#include "profile/live_verdict.h"
#include "trace/evidence.h"
#include "trace/heap.h"
#include "trace/tracee.h"
#include "util/clock.h"

/* A heap that took less than this while tracing cannot have leaked much. */
#define NOTABLE_BYTES (1 << 20)
/* Of its samples. */
#define NOTABLE_LOSS 0.1

/* Only if it would work for this allocator in this process. */
static const char *library_to_advise(const struct probes *probes)
{
	return probes->instance->could_be_wrapped ? probes->session->options->sampler_library
						  : NULL;
}

static struct blocks *first_of_entry(const struct heap *heap)
{
	vec_for_each(other, &heap->probes.tracee->heaps) {
		if ((*other)->profile == heap->profile && (*other)->blocks)
			return (*other)->blocks;
	}
	return NULL;
}

void heap__start_following(struct heap *heap)
{
	struct probes *probes = &heap->probes;
	const struct probe_set *live = &probes->plan->live;

	if (!probes->session->options->live)
		return;
	if (!live->probes.count) {
		diagnose_live_unsupported(probes__about(probes));
	} else {
		heap->blocks = blocks__new(first_of_entry(heap));
		probes__use_set(probes, live);
		probes->channel->follows_blocks = true;
	}
}

void heap__stop_following(struct heap *heap)
{
	struct probes *probes = &heap->probes;

	if (!probes->channel->follows_blocks)
		return;
	heap->blocks->first->stopped_ns = heap->blocks->first->stopped_ns ?: now_ns();
	probes__use_set(probes, &probes->plan->allocs);
	WRITE_ONCE(probes->channel->follows_blocks, false);
	diagnose_live_stopped(probes__about(probes), library_to_advise(probes));
}

bool heap__is_following(const struct heap *heap, const struct event_header *event)
{
	return heap->blocks && event->time_ns <= (heap->blocks->first->stopped_ns ?: UINT64_MAX);
}

/* Returns whether any of its frees was ever missed. */
static bool count_missed_frees(const struct heap *heap)
{
	struct blocks *blocks = heap->blocks;

	blocks->has_missed_frees |= blocks->missed_frees || heap->probes.collected.lost_frees;
	/* Those that the ring dropped are counted already, and may be the very same. */
	if (!heap->probes.collected.lost_frees)
		heap->probes.session->profile->lost.frees += blocks->missed_frees;
	blocks->missed_frees = 0;
	if (blocks->unfollowed_bytes > 0 && !heap->source->samples_in_target)
		diagnose_blocks_unfollowed(probes__about(&heap->probes),
					   library_to_advise(&heap->probes));
	return blocks->has_missed_frees || heap->probes.is_blind;
}

/* A collected heap may grow within memory that the process has long had. */
static bool has_active_neighbour(const struct tracee *tracee)
{
	vec_for_each(heap, &tracee->profile->heaps) {
		if (!(*heap)->live && !((*heap)->bytes < NOTABLE_BYTES))
			return true;
	}
	return false;
}

static void add_process_facts(const struct tracee *tracee, struct live_facts *facts)
{
	uint64_t end_ns = tracee->profile->end_ns ?: now_ns();

	facts->traced_ns = end_ns - MIN(tracee->profile->start_ns, end_ns);
	facts->has_active_neighbour = has_active_neighbour(tracee);
	evidence__describe_memory(tracee, facts);
	vec_for_each(heap, &tracee->profile->heaps)
		facts->followed_peak += (*heap)->live ? (*heap)->live->peak_bytes : 0;
}

void heap__publish_live(struct heap *heap)
{
	const struct tracee *tracee = heap->probes.tracee;
	struct blocks *blocks = heap->blocks;
	struct live_facts facts = { 0 };
	struct live_profile *live;
	double lost_samples = 0;

	if (!blocks || blocks->first != blocks)
		return;
	/* So that none of them passes for a heap that is not followed. */
	vec_for_each(other, &tracee->heaps) {
		if ((*other)->blocks)
			heap_profile__live((*other)->profile);
	}
	live = heap->profile->live;
	live->given_up_ns = blocks->stopped_ns;
	live->unfollowed_bytes = 0;
	vec_for_each(part, &tracee->heaps) {
		if ((*part)->profile != heap->profile || !(*part)->blocks)
			continue;
		facts.has_gaps |= count_missed_frees(*part);
		lost_samples += (double)(*part)->probes.collected.lost_samples;
		live->unfollowed_bytes += (*part)->blocks->unfollowed_bytes;
	}
	facts.has_stopped = blocks->stopped_ns;
	facts.of_tracker = live_tracker__publish(
		blocks->tracker, blocks->stopped_ns ?: tracee->profile->end_ns ?: now_ns(),
		!facts.has_stopped && !facts.has_gaps, live);
	facts.has_gaps |= live->unfollowed_bytes > 0 ||
			  lost_samples > NOTABLE_LOSS * (double)heap->profile->samples;
	add_process_facts(tracee, &facts);
	live_profile__judge(live, blocks->tracker, &facts);
}
