/*
 * A thread's Python frames. Its state is looked for in the interpreters' lists, by its pthread_t:
 * the thread-local pointer to it is cleared while an extension runs without the GIL.
 */
#pragma once

#include "frame_notes.h"
#include "gctrace/runtime/cpython.h"
#include "gctrace/runtime/cpython_lines.h"

/* enum _frameowner: from this on, the frame only marks an entry into the interpreter. */
#define CPYTHON_OWNED_BY_C 3
#define CPYTHON_STACKREF_TAGS 3ULL
#define CPYTHON_CODE_UNIT 2
#define CPYTHON_MAX_CODE_SIZE (1U << 28)

#define CPYTHON_CHUNK_SIZE 64
/* Of line tables, for one sample. Frames past that have no lines. */
#define CPYTHON_MAX_CHUNKS 1024

struct cpython_walk {
	__u64 interpreter;
	__u64 thread;
	__u64 has_thread;

	__u64 frame; /* the next */
	__u64 cframe;
	__u64 boundary; /* that follows the frame at hand */

	/* The frame at hand, or the last one. */
	__u64 instruction;
	__u64 table; /* what is left of its line table */
	__u64 table_size;
	__u64 chunks;
	struct cpython_line_search search;
	struct text_source text;
	__u8 chunk[CPYTHON_CHUNK_SIZE];
};

/* Newer interpreters come first, so one that the thread has entered from another is met first. */
static __always_inline bool cpython_seek_thread(struct frame_notes *notes,
						struct cpython_walk *walk,
						const struct cpython_state *state)
{
	const struct cpython_layout *layout = &state->layout;

	if (walk->thread) {
		walk->thread = read_word(walk->thread + layout->thread.next);
	} else {
		walk->interpreter =
			read_word(walk->interpreter ? walk->interpreter + layout->interpreter.next
						    : state->runtime + layout->interpreters_head);
		if (!walk->interpreter)
			return false;
		walk->thread = read_word(walk->interpreter + layout->interpreter.threads_head);
	}
	if (read_word(walk->thread + layout->thread.thread_id) != notes->start)
		return true;
	walk->cframe = layout->thread.cframe ? read_word(walk->thread + layout->thread.cframe)
					     : walk->thread;
	walk->frame = read_word(walk->cframe + layout->thread.current_frame);
	/* From 3.15 on, an idle state still has a frame, which has no code and no caller. */
	walk->has_thread = walk->frame && ((__u8)read_word(walk->frame + layout->frame.owner) <
						   CPYTHON_OWNED_BY_C ||
					   read_word(walk->frame + layout->frame.previous));
	return true;
}

/* An instance of a subclass of str is not compact, and is left unknown. */
__noinline int cpython_note_text(struct frame_notes *notes, const struct cpython_state *state,
				 __u32 type, __u64 object)
{
	struct text_source *text;
	__u64 bits;

	if (!notes || !state)
		return 0;
	text = &((struct cpython_walk *)notes->scratch)->text;
	bits = read_word(object + state->layout.text.state) >> (state->layout.text.kind_shift & 31);
	text->width = bits & 7;
	text->length = bits & 8 ? read_word(object + state->layout.text.length) : 0;
	text->address =
		object + (bits & 16 ? state->layout.text.size : state->layout.text.compact_size);
	return note_text(notes, type, text, 0);
}

static __always_inline void cpython_end_frame(struct frame_notes *notes, struct cpython_walk *walk)
{
	walk->table_size = 0;
	note_value(notes, NOTE_FRAME, cpython_line_search__result(&walk->search));
	if (walk->boundary)
		note_value(notes, NOTE_STACK_BOUNDARY, walk->boundary);
}

/* Without the GIL, each thread may run a copy of the bytecode. */
static __always_inline __u64 cpython_find_bytecode(const struct cpython_layout *layout, __u64 frame,
						   __u64 code)
{
	__u64 copy;

	if (!layout->code.tlbc)
		return code + layout->code.code_adaptive;
	copy = (__u32)read_word(frame + layout->frame.tlbc_index);
	return read_word(read_word(code + layout->code.tlbc) + (1 + copy) * sizeof(__u64));
}

static __always_inline void cpython_seek_line(struct cpython_walk *walk,
					      const struct cpython_layout *layout, __u64 frame,
					      __u64 code, __u32 first_line)
{
	__u64 instruction = read_word(frame + layout->frame.instr_ptr);
	__u64 offset, table;

	/* In a recursion, the last search has the answer. */
	if (instruction == walk->instruction)
		return;
	walk->instruction = instruction;
	offset = instruction - cpython_find_bytecode(layout, frame, code);
	walk->search = (struct cpython_line_search){ .line = first_line };
	/* Up to 3.12, it points before the code until that has begun. */
	if (offset + CPYTHON_CODE_UNIT > CPYTHON_MAX_CODE_SIZE)
		return;
	walk->search.units_ahead = (__s32)offset >> 1;
	table = read_word(code + layout->code.linetable);
	walk->table = table + layout->bytes_value;
	walk->table_size = read_word(table + layout->bytes_size);
}

static __always_inline bool cpython_is_at_resume(const struct cpython_layout *layout, __u64 frame)
{
	__u8 opcode = read_word(read_word(frame + layout->frame.instr_ptr));

	for (int i = 0; opcode && i < CPYTHON_MAX_RESUMES; i++) {
		if (opcode == layout->resumes[i])
			return true;
	}
	return false;
}

static __always_inline bool cpython_begin_frame(struct frame_notes *notes,
						struct cpython_walk *walk,
						const struct cpython_state *state)
{
	const struct cpython_layout *layout = &state->layout;
	__u64 frame = walk->frame, code, file, type;
	__u32 first_line;

	if (!frame)
		return end_at_root(notes);
	if (!has_room_for_frame(notes) || !load_user(&walk->frame, frame + layout->frame.previous))
		return false;
	if ((__u8)read_word(frame + layout->frame.owner) >= CPYTHON_OWNED_BY_C) {
		note_value(notes, NOTE_STACK_BOUNDARY, frame);
		return true;
	}
	walk->boundary = 0;
	if (layout->frame.is_entry && (__u8)read_word(frame + layout->frame.is_entry)) {
		walk->boundary = walk->cframe;
		walk->cframe = read_word(walk->cframe + layout->thread.previous_cframe);
	}

	code = read_word(frame + layout->frame.executable) & ~CPYTHON_STACKREF_TAGS;
	type = read_word(code + layout->ob_type);
	if (type != state->code_type)
		return type ? end_in_nonsense(notes) : false;
	first_line = read_word(code + layout->code.firstlineno);
	/* The shim that checks what __init__ returns, which no traceback shows either. */
	if (!first_line && !walk->boundary)
		return true;
	if (!walk->instruction && cpython_is_at_resume(layout, frame))
		note_value(notes, NOTE_JUST_ENTERED, 0);
	cpython_note_text(notes, state, NOTE_NAME, read_word(code + layout->code.qualname));
	file = read_word(code + layout->code.filename);
	if (is_new_file(notes, file))
		cpython_note_text(notes, state, NOTE_FILE, file);
	cpython_seek_line(walk, layout, frame, code, first_line);
	if (!walk->table_size)
		cpython_end_frame(notes, walk);
	return true;
}

__noinline int cpython_feed_byte(struct cpython_walk *walk, __u64 index)
{
	return !walk || index >= walk->table_size ||
	       cpython_line_search__feed(&walk->search, walk->chunk[index % CPYTHON_CHUNK_SIZE]);
}

/* False once the search is over. */
__noinline int cpython_feed_chunk(struct cpython_walk *walk)
{
	__u64 size;

	if (!walk || walk->chunks++ >= CPYTHON_MAX_CHUNKS)
		return false;
	size = walk->table_size;
	if (size > CPYTHON_CHUNK_SIZE)
		size = CPYTHON_CHUNK_SIZE;
	if (bpf_probe_read_user(walk->chunk, size, (const void *)walk->table))
		return false;
#pragma clang loop unroll(disable)
	for (__u64 i = 0; i < CPYTHON_CHUNK_SIZE; i++) {
		if (cpython_feed_byte(walk, i))
			return false;
	}
	walk->table += CPYTHON_CHUNK_SIZE;
	walk->table_size -= CPYTHON_CHUNK_SIZE;
	return walk->table_size != 0;
}

__noinline int cpython_step(struct frame_notes *notes, struct cpython_state *state)
{
	struct cpython_walk *walk;

	if (!notes || !state)
		return false;
	walk = (struct cpython_walk *)notes->scratch;
	if (!walk->has_thread)
		return cpython_seek_thread(notes, walk, state);
	if (!walk->table_size)
		return cpython_begin_frame(notes, walk, state);
	if (!cpython_feed_chunk(walk))
		cpython_end_frame(notes, walk);
	return true;
}
