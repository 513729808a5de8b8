/* --live for one heap: whether its blocks can be followed, and what to tell the user if not. */
#include "trace/heap.h"
#include "trace/tracee.h"
#include "util/clock.h"

/* Only what would work for this allocator in this process. */
static void note_with_cure(const struct heap *heap, const char *problem, bool budget_helps)
{
	const struct probes *probes = &heap->probes;
	const char *library = probes->session->options->sampler_library;
	bool can_preload = library && probes->instance->could_be_wrapped;

	session__note(
		probes->session, "%s: %s%s%s%s%s", probes->plan->runtime->name, problem,
		can_preload
			? " For a live heap at almost no cost, start the program with LD_PRELOAD="
			: "",
		can_preload ? library : "", can_preload ? " and attach again." : "",
		budget_helps ? " --budget none follows every block, and slows the program." : "");
}

void heap__start_following(struct heap *heap)
{
	struct probes *probes = &heap->probes;
	const struct probe_set *live = &probes->plan->live;

	if (!probes->session->options->live)
		return;
	if (!live->probes.count) {
		session__note(probes->session,
			      "--live does not cover %s, whose frees cannot be seen.",
			      probes->plan->runtime->name);
	} else if (probes__would_endanger(probes, live)) {
		note_with_cure(
			heap,
			"--live needs return probes, which on this kernel could kill a process under seccomp.",
			false);
	} else {
		heap->blocks = blocks__new();
		probes->set = live;
		probes->channel->follows_blocks = true;
	}
}

void heap__stop_following(struct heap *heap)
{
	struct probes *probes = &heap->probes;

	if (!heap->blocks || heap->gave_up_ns)
		return;
	heap->gave_up_ns = now_ns();
	probes->set = &probes->plan->allocs;
	WRITE_ONCE(probes->channel->follows_blocks, false);
	note_with_cure(
		heap,
		"following every block did not fit the budget, so --live stopped and looks for no leaks.",
		true);
}

bool heap__is_following(const struct heap *heap, const struct event_header *event)
{
	return heap->blocks && (!heap->gave_up_ns || event->time_ns <= heap->gave_up_ns);
}

/* A full table whose entries are being replaced looks like a leak, until all of them have been. */
static void note_turnover(const struct heap *heap, const struct live_profile *live)
{
	const struct tracee *tracee = heap->probes.tracee;
	const struct memory_use *memory = &tracee->profile->memory;

	if (live->tables[LIVE_GROWTH].weights.count && live->bytes < memory->first_rss &&
	    memory->last_rss - memory->first_rss < (live->bytes - live->bytes_error) / 2)
		session__note(
			tracee->session,
			"The suspected leaks of process %d may be none: its RSS grew far less than they did, so they may only replace older blocks, whose frees cannot be seen. A longer trace tells.",
			tracee->process.pid);
}

void heap__publish_live(struct heap *heap)
{
	const struct process_profile *process = heap->probes.tracee->profile;
	struct blocks *blocks = heap->blocks;
	struct live_profile *live;
	bool is_whole;

	if (!blocks)
		return;
	live = heap_profile__live(heap->profile);
	blocks->has_missed_frees |= blocks->missed_frees || heap->probes.collected.lost_frees;
	is_whole = !heap->gave_up_ns && !blocks->has_missed_frees;
	live_ledger__publish(blocks->ledger, heap->gave_up_ns ?: process->end_ns ?: now_ns(), is_whole, live);
	note_turnover(heap, live);
	live->given_up_ns = heap->gave_up_ns;
	live->unfollowed_bytes = blocks->unfollowed_bytes;
	/* Those that the ring dropped are counted already, and may be the very same. */
	if (!heap->probes.collected.lost_frees)
		heap->probes.session->profile->lost.frees += blocks->missed_frees;
	blocks->missed_frees = 0;
	if (blocks->unfollowed_bytes > 0 && heap__method(heap) == METHOD_EVERY_CALL)
		note_with_cure(
			heap,
			"some blocks cannot be followed with probes, such as those of its own operator new.",
			false);
}
