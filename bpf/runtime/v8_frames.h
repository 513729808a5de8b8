/*
 * A thread's JavaScript frames. Functions move at the next collection, a few milliseconds away, so
 * their names are read at once.
 */
#pragma once

#include "frame_notes.h"
#include "gctrace/runtime/v8.h"

struct v8_memory {
	struct v8_layout layout;
};

#define v8_peek(memory, to, size, address)                                                         \
	((void)(memory), !bpf_probe_read_user(to, size, (const void *)(address)))
#define V8_ROUTINE __noinline

#include "gctrace/runtime/v8_objects.h"

#define V8_MAX_SKIPPED_FRAMES 48
#define V8_MAX_FRAME_SIZE (16U << 20)

/* StandardFrameConstants, in src/execution/frame-constants.h */
struct v8_frame {
	__u64 function;
	__u64 context; /* or a small integer that says which other kind of frame it is */
	__u64 caller;
};

/* The text that is being noted, a piece at each step: one such as a.b.c is seldom in one piece. */
enum v8_stage {
	V8_NO_TEXT,
	V8_IN_NAME,
	V8_IN_INFERRED_NAME,
	V8_IN_FILE,
};

struct v8_walk {
	__u64 fp; /* of the next frame; 0 after the outermost */
	__u64 has_begun;
	__u32 stage;
	__u32 text_steps;
	struct v8_function function;
	struct v8_script script; /* of the last function */
	struct v8_text text;
	struct text_source piece;
};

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

static __always_inline void v8_begin_text(struct v8_walk *walk, enum v8_stage stage, __u64 string)
{
	walk->stage = stage;
	walk->text_steps = 0;
	walk->text = (struct v8_text){ .string = string, .node = string };
}

static __always_inline bool v8_begin_frame(struct frame_notes *notes, struct v8_memory *memory,
					   struct v8_walk *walk)
{
	__u64 fp = walk->has_begun ? walk->fp : notes->start, shared;
	struct v8_frame frame;

	if (!fp)
		return end_at_root(notes);
	shared = v8_read_frame(memory, fp, &frame);
	walk->has_begun = true;
	walk->fp = v8_is_outermost(&frame, fp) ? 0 : frame.caller;
	if (!shared || !v8_describe(memory, shared, &walk->function))
		return true;
	note_value(notes, NOTE_WORD, fp);
	note_value(notes, NOTE_WORD, shared);
	v8_begin_text(walk, V8_IN_NAME, walk->function.name);
	return true;
}

/* False at the end of the text. */
static __always_inline bool v8_note_piece(struct frame_notes *notes, struct v8_memory *memory,
					  struct v8_walk *walk)
{
	__u32 type = walk->stage != V8_IN_FILE ? NOTE_NAME
		     : walk->text.done	       ? NOTE_MORE_FILE
					       : NOTE_FILE;
	int step = walk->text_steps++ < V8_MAX_TEXT_STEPS ? v8_text__step(memory, &walk->text)
							  : V8_TEXT_ENDS;

	if (step == V8_TEXT_HAS_PIECE) {
		walk->piece = (struct text_source){ walk->text.address, walk->text.length,
						    walk->text.width };
		note_text(notes, type, &walk->piece, 0);
		return walk->text.done < walk->text.total;
	}
	/* A part with no bytes says that the rest is missing. */
	if (step == V8_TEXT_ENDS && (walk->text.total || type == NOTE_FILE))
		note_value(notes, type, 0);
	return step == V8_TEXT_GOES_ON;
}

__noinline int v8_step(struct frame_notes *notes, struct v8_state *state)
{
	struct v8_memory *memory;
	struct v8_walk *walk;

	if (!notes || !state || !has_room_for_frame(notes))
		return false;
	memory = (struct v8_memory *)&state->layout;
	walk = (struct v8_walk *)notes->scratch;
	if (walk->stage == V8_NO_TEXT)
		return v8_begin_frame(notes, memory, walk);
	if (v8_note_piece(notes, memory, walk))
		return true;
	if (walk->stage == V8_IN_NAME && !walk->text.total) {
		v8_begin_text(walk, V8_IN_INFERRED_NAME, walk->function.inferred_name);
	} else if (walk->stage != V8_IN_FILE && is_new_file(notes, walk->function.script)) {
		v8_describe_script(memory, walk->function.script, &walk->script);
		v8_begin_text(walk, V8_IN_FILE, walk->script.name);
	} else {
		note_value(notes, NOTE_WORD, V8_IDENTITY(walk->script.id, walk->function.start));
		note_value(notes, NOTE_FRAME, 0);
		walk->stage = V8_NO_TEXT;
	}
	return true;
}
