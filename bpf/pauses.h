/*
 * Timing pauses: each thread keeps those that it is in, and reports one when it ends.
 *
 * A call may be left unseen, by longjmp, an exception or a switch of stacks. A later call then
 * looks like a recursive one, and would vanish into a pause that never ends. So such calls are held
 * as doubtful until the outer one returns, and are lost if it does not.
 */
#pragma once

#include "maps.h"
#include "returns.h"
#include "samples.h"

#define MIN_LENGTH_FOR_TICKS 20000000
#define MODEST_BACKLOG 256

/* Frees the first place. Global, as is the next, so that it is verified once. */
__noinline int push_pause(struct thread *thread)
{
	for (int i = MAX_OPEN_PAUSES - 1; thread && i > 0; i--)
		thread->pauses[i] = thread->pauses[i - 1];
	return 0;
}

__noinline int pop_pause(struct thread *thread)
{
	if (!thread)
		return 0;
	for (int i = 0; i < MAX_OPEN_PAUSES - 1; i++)
		thread->pauses[i] = thread->pauses[i + 1];
	thread->pauses[MAX_OPEN_PAUSES - 1].channel = 0;
	return 0;
}

/* How many pauses lie inside the one that the hit belongs to; MAX_OPEN_PAUSES if it is not open. */
static __always_inline int find_pause(const struct hit *hit)
{
	bool by_frame = hit->spec->action == ACTION_PAUSE_RETURN;
	int depth;

	for (depth = 0; depth < MAX_OPEN_PAUSES; depth++) {
		const struct open_pause *pause = &hit->thread->pauses[depth];

		if (pause->channel == hit->header.channel &&
		    (by_frame ? pause->frame == frame_of(hit) : pause->kind == hit->spec->index))
			break;
	}
	return depth;
}

/* For pauses that were left unseen. What was timed inside them stays out of those around them. */
__noinline int abandon_pauses(struct thread *thread, int count)
{
	for (int i = 0; thread && i < MAX_OPEN_PAUSES && i < count; i++) {
		const struct open_pause *pause = &thread->pauses[0];
		struct channel *channel = array_at(&channels, CHANNEL_INDEX(pause->channel));

		if (channel && channel->id == pause->channel) {
			add(&channel->lost_pauses,
			    pause->doubtful ?: !(pause->flags & PROBE_TENTATIVE));
			add(&channel->doubtful_pauses, -pause->doubtful);
		}
		thread->pauses[1].inner_ns += pause->inner_ns;
		pop_pause(thread);
	}
	return 0;
}

static __always_inline void doubt(struct hit *hit, struct open_pause *pause)
{
	pause->doubtful++;
	add(&hit->channel->doubtful_pauses, 1);
}

/* Only the outermost of the calls inside a pause is kept track of. */
static __always_inline void enter_again(struct hit *hit, struct open_pause *pause)
{
	if (frame_of(hit) < pause->inner_frame)
		return;
	pause->inner_frame = frame_of(hit);
	/* The outer call is in doubt too. */
	if (!pause->doubtful)
		doubt(hit, pause);
	doubt(hit, pause);
}

__noinline int leave_inner_call(struct thread *thread, __u64 frame)
{
	for (int i = 0; thread && i < MAX_OPEN_PAUSES; i++) {
		if (thread->pauses[i].inner_frame == frame)
			thread->pauses[i].inner_frame = 0;
	}
	return 0;
}

static __always_inline bool is_recursion(const struct hit *hit, const struct open_pause *outer)
{
	return frame_of(hit) < outer->frame &&
	       (hit->spec->flags & PROBE_IN_BODY ||
		is_within_call(outer->frame, outer->return_address, frame_of(hit)));
}

/* The scheduler brings its count up to date only at a tick or a switch. */
static __always_inline __u64 cpu_time_of(const struct hit *hit, const struct open_pause *pause,
					 __u64 length)
{
	__u64 counted = hit->thread->runtime_ns - pause->runtime_ns;

	if (hit->reading->found.flags & FOUND_DELEGATED)
		return UNKNOWN_CPU_TIME;
	if (hit->thread->switches == pause->switches)
		return length;
	if (length < MIN_LENGTH_FOR_TICKS)
		return UNKNOWN_CPU_TIME;
	return counted < length ? counted : length;
}

static __always_inline void note_stopped(struct hit *hit)
{
	struct open_pause *pause = &hit->thread->pauses[0];

	if (!find_pause(hit))
		pause->stop_ns = hit->header.time_ns - pause->start_ns;
}

static __always_inline void begin_pause(struct hit *hit)
{
	struct open_pause *pause = &hit->thread->pauses[0];
	int depth = find_pause(hit);

	if (depth < MAX_OPEN_PAUSES) {
		struct open_pause *open = &hit->thread->pauses[depth];

		if (is_recursion(hit, open)) {
			open->flags &= ~PROBE_TENTATIVE;
			if (hit->spec->action == ACTION_PAUSE_CALL)
				enter_again(hit, open);
			return;
		}
		abandon_pauses(hit->thread, depth + 1);
	}
	if (hit->thread->pauses[MAX_OPEN_PAUSES - 1].channel)
		add(&hit->channel->lost_pauses, 1);
	push_pause(hit->thread);
	*pause = (struct open_pause){ .channel = hit->header.channel,
				      .kind = hit->spec->index,
				      .flags = hit->spec->flags,
				      .runtime_ns = hit->thread->runtime_ns,
				      .switches = hit->thread->switches };
	if (hit->spec->action == ACTION_PAUSE_CALL) {
		pause->frame = frame_of(hit);
		pause->return_address = return_address_at(hit->reading);
		if (!(hit->spec->flags & PROBE_RETURNS))
			doubt(hit, pause);
	}
	pause->start_ns = bpf_ktime_get_ns();
}

/* The ring's last quarter is kept from any channel that has much in it already. */
static __always_inline void send_pause(struct channel *channel, struct pause_event *event)
{
	bool is_greedy = (__s64)(channel->pauses_sent - channel->pauses_read) > MODEST_BACKLOG &&
			 ring_is_over(&pause_ring, 6);

	if (is_greedy ||
	    bpf_ringbuf_output(&pause_ring, event, sizeof(*event), wakeup_flags(&pause_ring)))
		add(&channel->lost_pauses, 1);
	else
		add(&channel->pauses_sent, 1);
}

/* A rare kind of pause must not go without a stack because the common ones have taken them all. */
static __always_inline bool is_early_of_kind(struct channel *channel, __u64 kind)
{
	__u8 *count = &channel->early_pauses[kind % MAX_PAUSE_KINDS];

	if (*count >= EARLY_PAUSES)
		return false;
	++*count;
	return true;
}

static __always_inline void end_pause(struct hit *hit)
{
	struct open_pause *pause = &hit->thread->pauses[0];
	const struct found_values *found = &hit->reading->found;
	struct channel *channel = hit->channel;
	bool is_return = hit->spec->action == ACTION_PAUSE_RETURN;
	int depth = find_pause(hit);
	struct pause_event *event = &hit->thread->pause;
	__u64 length, own;

	/* It began before the probes were on, or this end also marks a collection with no work. */
	if (depth == MAX_OPEN_PAUSES) {
		if (is_return)
			leave_inner_call(hit->thread, frame_of(hit));
		return;
	}
	abandon_pauses(hit->thread, depth);
	/* If a call that began inside it is still under way, the thread has run on another stack.
	 */
	if (is_return &&
	    (pause->inner_frame || !is_exit_of(hit, pause->frame, pause->return_address))) {
		abandon_pauses(hit->thread, 1);
		return;
	}
	if (pause->doubtful)
		add(&channel->doubtful_pauses, -pause->doubtful);
	if (found->kind == NO_PAUSE) {
		pop_pause(hit->thread);
		return;
	}
	*event = (struct pause_event){
		.header = hit->header,
		.start_ns = pause->start_ns,
		.inner_ns = pause->inner_ns,
		.tid = hit->thread->tid,
		.kind = found->flags & FOUND_KIND ? found->kind % MAX_PAUSE_KINDS : pause->kind,
		.known = found->flags | (pause->stop_ns ? FOUND_STOP : 0),
		.copied = found->copied,
		.live = found->live,
		.collected = found->collected,
		.stop_ns = found->flags & FOUND_STOP ? found->stop_ns : pause->stop_ns,
	};
	event->header.type = EVENT_PAUSE;
	if (found->flags & FOUND_LENGTH && found->length_ns >= event->inner_ns &&
	    found->length_ns < event->header.time_ns)
		event->start_ns = event->header.time_ns - found->length_ns;
	length = event->header.time_ns - event->start_ns;
	own = length - event->inner_ns;
	event->cpu_ns = cpu_time_of(hit, pause, length);
	pop_pause(hit->thread);
	pause->inner_ns += length;

	/* The code that set the pause off is still on the stack, and now its length is known. */
	event->interval_ns =
		is_early_of_kind(channel, event->kind) || length > channel->stack_above_ns
			? 1
			: pick(&channel->sampler, own);
	if (event->interval_ns && !send_sample(hit, EVENT_PAUSE_SAMPLE))
		event->interval_ns = 0;
	send_pause(channel, event);
}
