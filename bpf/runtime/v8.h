/*
 * V8's reader. Each space hands out a linear area, which generated code and C++ alike fill by
 * moving a pointer. The object that no longer fits stands for all that the area was filled with.
 *
 * Functions move at the next collection, a few milliseconds away, so their names are read at once.
 */
#pragma once

#include "gctrace/frame_notes.h"
#include "gctrace/runtime/v8.h"
#include "maps.h"

struct v8_memory {
	struct v8_layout layout;
};

#define v8_peek(memory, to, size, address)                                                         \
	((void)(memory), !bpf_probe_read_user(to, size, (const void *)(address)))
#define V8_ROUTINE __noinline

#include "gctrace/runtime/v8_objects.h"

#define V8_PAGE_SIZE (256U << 10)
#define V8_SPACE_HEAP 8 /* BaseSpace::heap_, in src/heap/base-space.h up to 11.3 */
#define V8_MAX_WALKED_FRAMES 256
#define V8_MAX_SKIPPED_FRAMES 48
#define V8_MAX_FRAME_SIZE (16U << 20)

/* src/common/globals.h */
#define V8_MARK_COMPACTOR 1 /* GarbageCollector; the others are for the young generation */
#define V8_LAST_COLLECTOR 2
#define V8_ORIGIN_GC 2 /* AllocationOrigin */

/* LinearAllocationArea, in src/heap/linear-allocation-area.h */
struct v8_area {
	__u64 start, top, limit;
};

/* An area as a thread last saw it. */
struct v8_account {
	__u64 area;
	__u32 start; /* the low halves */
	__u32 top;
	__s64 balance; /* the bytes that no hit has stood for yet */
};

struct v8_thread {
	struct v8_account young, old;
	__u64 kind;
};

_Static_assert(sizeof(struct v8_thread) <= READER_KEPT_WORDS * 8, "too much to keep");

/* StandardFrameConstants, in src/execution/frame-constants.h: what lies around the frame pointer.
 */
struct v8_frame {
	__u64 function;
	__u64 context; /* or a small integer that says which other kind of frame it is */
	__u64 caller;
};

/* Returns how many bytes the area holds, or -1 if it is none. */
__noinline int v8_update_account(struct v8_account *account)
{
	struct v8_area area;
	__u32 from;

	if (!account || bpf_probe_read_user(&area, sizeof(area), (const void *)account->area) ||
	    area.start > area.top || area.top > area.limit ||
	    area.limit - area.start > V8_PAGE_SIZE)
		return -1;
	from = account->start == (__u32)area.start ? account->top : (__u32)area.start;
	/* The last object may have been taken back. */
	account->balance += (__s32)((__u32)area.top - from);
	account->start = area.start;
	account->top = area.top;
	return (int)(area.top - area.start);
}

/* Survivors are copied through the same allocators. */
static __always_inline bool v8_is_for_collector(const struct reading *reading,
						const struct v8_state *state)
{
	if ((__u8)reading->operands[2] == V8_ORIGIN_GC)
		return true;
	return state->gc_state_offset &&
	       (__u32)read_word(read_word(reading->operands[0] + V8_SPACE_HEAP) +
				state->gc_state_offset);
}

static __always_inline void v8_refill(struct reading *reading, const struct v8_state *state)
{
	struct v8_thread *thread = (struct v8_thread *)reading->kept;
	bool is_young = reading->point == V8_YOUNG;
	struct v8_account *account = is_young ? &thread->young : &thread->old;
	struct findings *found = &reading->found;
	__u64 area = reading->operands[0];
	__s64 size = (__u32)reading->operands[1];
	int filled;

	found->flags |= FOUND_NOTHING;
	if (v8_is_for_collector(reading, state))
		return;
	if (state->allocator_offset)
		area = read_word(area + state->allocator_offset);
	area = read_word(area + state->area_offset);
	/* A young generation made of pages goes on to the old one's allocator. */
	if (!is_young && area == thread->young.area)
		return;
	/* Code and bytecode have spaces of their own. Between bursts, hits go unseen. */
	if (reading->in_burst || (area != account->area && account->balance > 0))
		account->balance = 0;
	account->area = area;
	filled = v8_update_account(account);
	if (filled < 0 || size > V8_PAGE_SIZE) {
		found->flags |= FOUND_NONSENSE;
		return;
	}
	/* The first object after a collection is not picked for its size. Old ones are too few to
	 * wait for another. */
	if (is_young && !filled)
		return;
	/* This object will be in the next area, and is paid for now. */
	if (reading->in_burst)
		size = 0;
	if (account->balance + size <= 0)
		return;
	found->size = (__u32)reading->operands[1];
	found->weight = account->balance + size;
	found->flags &= ~FOUND_NOTHING;
	account->balance = -size;
}

static __always_inline __u32 v8_kind_of(const struct v8_state *state, __u8 collector)
{
	if (!state->is_known || collector > V8_LAST_COLLECTOR)
		return V8_COLLECTION;
	return collector == V8_MARK_COMPACTOR ? V8_MAJOR : V8_MINOR;
}

/* Reads the frame. If it is a JavaScript function's, returns the SharedFunctionInfo of that. */
static __always_inline __u64 v8_read_frame(const struct v8_memory *memory, __u64 fp,
					   struct v8_frame *frame)
{
	v8_peek(memory, frame, sizeof(*frame), fp - offsetof(struct v8_frame, caller));
	if (!v8_is_object(frame->context) || !v8_is_object(frame->function))
		return 0;
	return v8_field(memory, frame->function, memory->layout.function_shared);
}

static __always_inline bool v8_is_outermost(const struct v8_frame *frame, __u64 fp)
{
	return frame->caller - fp - 1 >= V8_MAX_FRAME_SIZE;
}

/* False at a JavaScript frame, and with 0 after the outermost one. */
__noinline int v8_skip_frame(struct v8_memory *memory, __u64 *fp)
{
	struct v8_frame frame;

	if (!memory || !fp || v8_is(memory, v8_read_frame(memory, *fp, &frame), V8_SHARED))
		return false;
	*fp = v8_is_outermost(&frame, *fp) ? 0 : frame.caller;
	return *fp != 0;
}

/*
 * V8's own C++ keeps frame pointers too. A thread that runs no JavaScript, such as the compiler's,
 * is left with no frames, so that its samples need no room for notes.
 */
static __always_inline void v8_find_frames(struct reading *reading, struct v8_state *state)
{
	reading->found.frames = reading->registers[REG_FP];
#pragma clang loop unroll(disable)
	for (int i = 0; i < V8_MAX_SKIPPED_FRAMES; i++) {
		if (!v8_skip_frame((struct v8_memory *)&state->layout, &reading->found.frames))
			break;
	}
}

__noinline int v8_read(struct reading *reading, struct v8_state *state)
{
	struct v8_thread *thread;
	struct findings *found;

	if (!reading || !state)
		return 0;
	thread = (struct v8_thread *)reading->kept;
	found = &reading->found;
	switch (reading->point) {
	case V8_YOUNG:
	case V8_OLD:
		v8_refill(reading, state);
		break;
	case V8_LARGE:
		found->size = found->weight = reading->operands[0];
		break;
	case V8_STOPPING:
		/* The collection gives up the areas, however little they hold. */
		v8_update_account(&thread->young);
		v8_update_account(&thread->old);
		thread->kind = V8_COLLECTION;
		break;
	case V8_COLLECTING:
		thread->kind = v8_kind_of(state, reading->operands[0]);
		break;
	case V8_RESUMING:
		found->kind = thread->kind;
		found->flags |= FOUND_KIND;
		break;
	case V8_RESUMING_FROM:
		found->kind = v8_kind_of(state, reading->operands[0]);
		found->flags |= FOUND_KIND;
		break;
	case POINT_STACKS:
		if (state->has_layout)
			v8_find_frames(reading, state);
		break;
	default:
		break;
	}
	return 0;
}

/* False if it does not all fit, or is of another width than the pieces before it. */
__noinline int v8_note_piece(struct frame_notes *notes, const struct v8_text *piece,
			     struct noted_text *text)
{
	__u64 at, size, room;

	if (!notes || !piece || !text || (text->size && text->width != piece->width))
		return false;
	at = (__u64)notes->size + text->size;
	room = MAX_NOTED_TEXT - text->size;
	size = piece->length * piece->width;
	if (size < room)
		room = size;
	/* Or the compiler would check another copy than the one that it passes. */
	asm volatile("" : "+r"(room));
	if (room > MAX_NOTED_TEXT || at > sizeof(notes->records) - MAX_NOTED_TEXT ||
	    bpf_probe_read_user(notes->records + at, room, (const void *)piece->address))
		return false;
	text->width = piece->width;
	text->size += room;
	return room == size;
}

/* An inferred name, such as a.b.c, is seldom in one piece. */
__noinline int v8_note_text(struct frame_notes *notes, struct v8_memory *memory, __u64 string,
			    struct noted_text *text)
{
	struct v8_text pieces = { string, string, .done = 0 };

	if (!notes || !text)
		return 0;
#pragma clang loop unroll(disable)
	for (int i = 0; i < V8_MAX_TEXT_STEPS; i++) {
		int step = v8_text__step(memory, &pieces);

		if (step == V8_TEXT_ENDS ||
		    (step == V8_TEXT_HAS_PIECE && !v8_note_piece(notes, &pieces, text)))
			break;
	}
	if (text->size < pieces.total * pieces.width)
		text->flags = TEXT_IS_CUT;
	notes->size += NOTED_TEXT_ROOM(text->size);
	return 0;
}

struct v8_walk {
	__u64 fp;
	struct v8_script script; /* of the last function */
};

static __always_inline bool v8_note_function(struct frame_notes *notes, struct v8_memory *memory,
					     __u64 shared, struct v8_walk *walk)
{
	struct v8_function function = {};
	struct noted_frame *frame;
	__u64 at = notes->size;

	if (at > sizeof(notes->records) - MAX_NOTED_RECORD - MAX_NOTED_TEXT)
		return false;
	frame = (struct noted_frame *)(notes->records + (at & ~7ULL));
	if (!v8_describe(memory, shared, &function))
		return true;
	*frame = (struct noted_frame){ shared, .position = walk->fp };
	notes->size += sizeof(*frame);
	v8_note_text(notes, memory, function.name, &frame->name);
	if (!frame->name.size)
		v8_note_text(notes, memory, function.inferred_name, &frame->name);
	if (function.script == notes->last_file) {
		frame->file.flags = TEXT_AS_BEFORE;
	} else {
		v8_describe_script(memory, function.script, &walk->script);
		v8_note_text(notes, memory, walk->script.name, &frame->file);
	}
	notes->last_file = function.script;
	frame->identity = V8_IDENTITY(walk->script.id, function.start);
	return true;
}

/* Notes the frame if it is JavaScript's, and moves to its caller. False at the end. */
__noinline int v8_note_frame(struct frame_notes *notes, struct v8_memory *memory,
			     struct v8_walk *walk)
{
	struct v8_frame frame;
	__u64 shared;

	if (!notes || !memory || !walk)
		return false;
	shared = v8_read_frame(memory, walk->fp, &frame);
	if (shared && !v8_note_function(notes, memory, shared, walk))
		return false;
	notes->is_whole = v8_is_outermost(&frame, walk->fp);
	walk->fp = frame.caller;
	return !notes->is_whole;
}

__noinline int v8_note_frames(struct frame_notes *notes, struct v8_state *state, __u64 fp)
{
	struct v8_walk walk = { .fp = fp };

	if (!state)
		return true;
#pragma clang loop unroll(disable)
	for (int i = 0; i < V8_MAX_WALKED_FRAMES; i++) {
		if (!v8_note_frame(notes, (struct v8_memory *)&state->layout, &walk))
			break;
	}
	return true;
}
