/* Copying a sample's stacks, for user space to unwind. */
#pragma once

#include "call_reader.h"
#include "gctrace/frame_notes.h"
#include "sampling.h"

#define PAGE_START(address) ((address) & ~(__u64)(SNAPSHOT_PAGE - 1))
/* A top further away than this belongs to another stack. */
#define MAX_STACK_SIZE (1ULL << 30)
#define UNKNOWN_STACK_PAGES 8U
/* The thread's own stack keeps this many, however large a runtime's are. */
#define MIN_THREAD_PAGES 16U
#define SHORT_STACK_SIZE (15ULL * SNAPSHOT_PAGE)
#define UNREADABLE (~0ULL)

/* Global, so that it is verified once. */
__noinline int pick(struct sampler *sampler, __u64 size)
{
	return sampler ? draw_sample(sampler, size) : 0;
}

static __always_inline struct page_run pages_of(__u64 start, __u64 end, __u64 limit)
{
	__u64 pages = (PAGE_START(end) - PAGE_START(start)) / SNAPSHOT_PAGE + 1;

	if (!start || end - start >= MAX_STACK_SIZE)
		pages = 0;
	return (struct page_run){ PAGE_START(start), pages < limit ? pages : limit };
}

static __always_inline __u64 stack_top(const struct reading *reading, __u64 main_top)
{
	__u64 sp = reading->registers[REG_SP];
	/* Thread libraries put a thread's control block at the top of its stack. */
	__u64 top =
		main_top - sp < reading->thread_pointer - sp ? main_top : reading->thread_pointer;

	return top - sp < MAX_STACK_SIZE ? top
					 : sp + UNKNOWN_STACK_PAGES * SNAPSHOT_PAGE - SNAPSHOT_PAGE;
}

/* Returns how many pages there are. Global, so that it is verified once. */
__noinline int plan_snapshot(struct sample_event *sample, const struct reading *reading, __u64 top)
{
	__u64 room = MAX_SNAPSHOT_PAGES - MIN_THREAD_PAGES;

	if (!sample || !reading)
		return 0;
	room -= sample->note_pages;
	for (int i = 0; i < MAX_RUNTIME_STACKS; i++) {
		const struct memory_range *stack = &reading->found.stacks[i];

		sample->stacks[i + 1] = pages_of(stack->start, stack->end, room);
		room -= *(volatile __u64 *)&sample->stacks[i + 1].pages;
	}
	room += MIN_THREAD_PAGES;
	sample->stacks[0] = pages_of(reading->registers[REG_SP], top,
				     reading->found.flags & FOUND_WHOLE_STACK ? 0 : room);
	sample->details = reading->found.details;
	__builtin_memcpy(sample->registers, reading->registers, sizeof(sample->registers));
	return (int)(MAX_SNAPSHOT_PAGES - room + sample->stacks[0].pages);
}

/* Where a snapshot's page comes from; 0 past its last. Global, to keep the loop below simple. */
__noinline int find_page(const struct sample_event *sample, __u64 page, __u64 *address)
{
	if (!sample || !address)
		return 0;
	*address = UNREADABLE;
	if (page < sample->note_pages)
		return 1;
	page -= sample->note_pages;
	for (int i = 0; i <= MAX_RUNTIME_STACKS; i++) {
		if (page < sample->stacks[i].pages) {
			*address = sample->stacks[i].address + page * SNAPSHOT_PAGE;
			return 1;
		}
		page -= sample->stacks[i].pages;
	}
	return 0;
}

static __always_inline __u64 used_size_of(const struct frame_notes *notes)
{
	return __builtin_offsetof(struct frame_notes, bytes) + notes->size;
}

/* Page by page, since a read fails whole on one absent page. That page then reads as zeroes. */
static __always_inline int send_with_room_for(const struct sample_event *head,
					      const struct frame_notes *notes, const __u32 pages)
{
	struct sample_event *event;
	__u64 address = 0;

	event = bpf_ringbuf_reserve(&sample_ring, sizeof(*event) + pages * SNAPSHOT_PAGE, 0);
	if (!event)
		return 0;
	bpf_probe_read_kernel(event, sizeof(*event), head);
#pragma clang loop unroll(disable)
	for (__u64 page = 0; page < pages && find_page(head, page, &address); page++)
		bpf_probe_read_user((char *)(event + 1) + page * SNAPSHOT_PAGE, SNAPSHOT_PAGE,
				    (const void *)address);
	if (notes) {
		__u64 size = used_size_of(notes);

		if (size <= (__u64)pages * SNAPSHOT_PAGE)
			bpf_probe_read_kernel(event + 1, size, notes);
	}
	bpf_ringbuf_submit(event, wakeup_flags(&sample_ring));
	return 1;
}

/* A reservation's size must be a constant. */
__noinline int send_snapshot(const struct sample_event *head, int pages,
			     const struct frame_notes *notes)
{
	/*
	 * The last of the ring is for frees: a lost sample is a gap, but a lost free is a false
	 * leak.
	 */
	if (!head || ring_is_over(&sample_ring, 7))
		return 0;
	if (pages <= 2)
		return send_with_room_for(head, notes, 2);
	if (pages <= 4)
		return send_with_room_for(head, notes, 4);
	if (pages <= 8)
		return send_with_room_for(head, notes, 8);
	if (pages <= 12)
		return send_with_room_for(head, notes, 12);
	if (pages <= 20)
		return send_with_room_for(head, notes, 20);
	return send_with_room_for(head, notes, MAX_SNAPSHOT_PAGES);
}

/* Global, so that it is verified once. */
__noinline int send_snapshot_with_notes(struct sample_event *sample, const struct reading *reading,
					struct channel *channel, __u64 main_top)
{
	struct frame_notes *notes = NULL;
	int is_sent;
	__u64 top;

	if (!sample || !reading || !channel)
		return false;
	top = stack_top(reading, main_top);
	sample->note_pages = 0;
	if (reading->found.frames) {
		notes = note_frames(channel, reading->found.frames);
		if (!notes)
			return false;
		sample->note_pages = (used_size_of(notes) + SNAPSHOT_PAGE - 1) / SNAPSHOT_PAGE;
		if (reading->found.flags & FOUND_SHORT_STACK && notes->size &&
		    top - reading->registers[REG_SP] > SHORT_STACK_SIZE)
			top = reading->registers[REG_SP] + SHORT_STACK_SIZE;
		if (notes->native_end > reading->registers[REG_SP] && notes->native_end < top)
			top = notes->native_end;
	}
	is_sent = send_snapshot(sample, plan_snapshot(sample, reading, top), notes);
	if (notes)
		*(volatile __u64 *)&notes->is_taken = false;
	return is_sent;
}

/* The sizes are the caller's to fill in. */
static __always_inline bool send_sample(struct hit *hit, enum event_type type)
{
	struct sample_event *sample = &hit->thread->sample;

	sample->header = hit->header;
	sample->header.type = type;
	sample->tid = hit->thread->tid;
	sample->window = hit->window;
	sample->cpu = bpf_get_smp_processor_id();
	sample->probe_id =
		hit->reading->found.flags & FOUND_NO_STACK ? PROBE_ID_NO_STACK : hit->spec->id;
	call_reader(hit->thread, hit->channel, PROBE_ID_STACKS);
	if (send_snapshot_with_notes(sample, hit->reading, hit->channel, hit->thread->main_stack))
		return true;
	add(&hit->channel->lost_samples, 1);
	return false;
}
