/* Choosing the events that get a stack, and copying that stack for user space to unwind. */
#pragma once

#include "maps.h"
#include "pids.h"

#define PAGE_START(address) ((address) & ~(__u64)(SNAPSHOT_PAGE - 1))
/* A top further away than this belongs to another stack. */
#define MAX_STACK_SIZE (1ULL << 30)
#define UNKNOWN_STACK_PAGES 8U
#define MAX_SIDE_PAGES (MAX_SNAPSHOT_PAGES / 2)
/* Runtimes keep the link to the next stack just past the top. */
#define SIDE_STACK_TRAILER 64

/*
 * Each event is drawn by itself, so a loop cannot alias with the sampler, and the interval may
 * change at any time. Returns the interval that the event was picked at, or 0.
 */
static __always_inline __u64 pick(struct sampler *sampler, __u64 size)
{
	__u64 interval = sampler->interval;

	if ((bpf_get_prandom_u32() * interval >> 32) >= size)
		return 0;
	if (sampler->refill) {
		/* Better to slow down than to lose samples to a full ring. */
		sampler->quota -= ring_is_over(&sample_ring, 4) ? (__s64)(sampler->refill / 2) : 1;
		if (sampler->quota <= 0) {
			sampler->quota = (__s64)sampler->refill;
			if (interval < MAX_INTERVAL)
				sampler->interval = interval * 2;
		}
	}
	return interval;
}

static __always_inline __u32 pages_between(__u64 sp, __u64 top, __u32 limit)
{
	__u64 pages = (PAGE_START(top) - PAGE_START(sp)) / SNAPSHOT_PAGE + 1;

	return pages < limit ? pages : limit;
}

static __always_inline void measure_stack(struct hit *hit)
{
	__u64 sp = hit->sample.registers[REG_SP];
	__u64 main_top = hit->task->mm->start_stack;
	/* Thread libraries put a thread's control block at the top of its stack. */
	__u64 thread_top = hit->task->thread.fsbase;
	__u64 top = main_top - sp < thread_top - sp ? main_top : thread_top;

	hit->sample.stack_address = PAGE_START(sp);
	hit->sample.stack_pages = top - sp < MAX_STACK_SIZE
					  ? pages_between(sp, top, MAX_SNAPSHOT_PAGES)
					  : UNKNOWN_STACK_PAGES;
}

static __always_inline void measure_side_stack(struct hit *hit)
{
	const struct side_stack *path = &hit->channel->side_stack;
	__u64 stack, sp, top;

	if (!path->state)
		return;
	stack = read_word(read_word(hit->task->thread.fsbase + path->state) + path->stack);
	sp = read_word(stack + path->sp);
	top = read_word(stack + path->top);
	if (!sp || top - sp >= MAX_STACK_SIZE)
		return;
	hit->sample.side_address = PAGE_START(sp);
	hit->sample.side_pages = pages_between(sp, top + SIDE_STACK_TRAILER, MAX_SIDE_PAGES);
	if (hit->sample.stack_pages > MAX_SNAPSHOT_PAGES - hit->sample.side_pages)
		hit->sample.stack_pages = MAX_SNAPSHOT_PAGES - hit->sample.side_pages;
}

/* Page by page, since a read fails whole on one absent page. That page then reads as zeroes. */
static __always_inline int send_with_room_for(const struct sample_event *head, const __u32 pages)
{
	struct sample_event *event;

	event = bpf_ringbuf_reserve(&sample_ring, sizeof(*event) + pages * SNAPSHOT_PAGE, 0);
	if (!event)
		return 0;
	*event = *head;
#pragma clang loop unroll(disable)
	for (__u64 page = 0; page < pages; page++) {
		/* Read back from the ring, or the verifier would follow every pair of counts. */
		const volatile struct sample_event *plan = event;
		__u64 own = plan->stack_pages;
		__u64 from = page < own ? plan->stack_address + page * SNAPSHOT_PAGE
					: plan->side_address + (page - own) * SNAPSHOT_PAGE;

		if (page >= own + plan->side_pages)
			break;
		bpf_probe_read_user((char *)(event + 1) + page * SNAPSHOT_PAGE, SNAPSHOT_PAGE,
				    (const void *)from);
	}
	bpf_ringbuf_submit(event, wakeup_flags(&sample_ring));
	return 1;
}

/* A global function, so that it is verified once. A reservation's size must be a constant. */
__noinline int send_snapshot(const struct sample_event *head)
{
	__u32 pages;

	if (!head)
		return 0;
	pages = head->stack_pages + head->side_pages;
	if (pages <= 2)
		return send_with_room_for(head, 2);
	if (pages <= 4)
		return send_with_room_for(head, 4);
	if (pages <= 8)
		return send_with_room_for(head, 8);
	if (pages <= 20)
		return send_with_room_for(head, 20);
	return send_with_room_for(head, MAX_SNAPSHOT_PAGES);
}

static __always_inline bool send_sample(struct hit *hit, enum event_type type)
{
	hit->sample.header.type = type;
	hit->sample.tid = visible_tid(hit->control, hit->task);
	measure_stack(hit);
	measure_side_stack(hit);
	if (send_snapshot(&hit->sample))
		return true;
	add(&hit->channel->lost_samples, 1);
	return false;
}
