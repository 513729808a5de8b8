/*
 * A thread's Ruby frames, named as backtraces name them from 3.4 on. The offsets are vm_core.h's.
 */
#pragma once

#include "gctrace/runtime/ruby_lines.h"
#include "runtime/ruby_objects.h"

/* How far below a thread pointer ruby_current_ec is looked for. */
#define RUBY_MAX_EC_DEPTH 8192

#define RUBY_MAX_STACK_WORDS (1 << 27)

/* The head of rb_execution_context_t */
struct ruby_context {
	__u64 stack;
	__u64 stack_words;
	__u64 frame;
	__u64 unread[3];
	__u64 thread;
};

/* rb_control_frame_t */
#define RUBY_FRAME_PC 0
#define RUBY_FRAME_ISEQ 16
#define RUBY_FRAME_EP 32

/* Before a frame's environment pointer, at which its flags are. */
#define RUBY_ENV_OUTER 8
#define RUBY_ENV_METHOD 16
#define RUBY_ENV_TAGS 3ULL
#define RUBY_MAX_BLOCK_DEPTH 12

#define RUBY_ENV_IS_LOCAL 0x02
#define RUBY_FRAME_FINISHES 0x20
#define RUBY_FRAME_IS_C 0x80
#define RUBY_MAGIC_MASK 0x7fff0001
#define RUBY_MAGIC_CFUNC 0x55550001
#define RUBY_MAGIC_DUMMY 0x79990001

/* T_IMEMO, with enum imemo_type */
#define RUBY_IMEMO_MASK 0xf01f
#define RUBY_IMEMO_SVAR 0x201a
#define RUBY_IMEMO_METHOD 0x601a
#define RUBY_IMEMO_ISEQ 0x701a
#define RUBY_SVAR_METHOD 8

/* rb_callable_method_entry_t and rb_method_definition_t, in method.h */
#define RUBY_METHOD_DEFINITION 16
#define RUBY_METHOD_OWNER 32
#define RUBY_DEFINITION_TYPE_MASK 0xf
#define RUBY_DEFINED_BY_ISEQ 0
#define RUBY_DEFINITION_ID 32

/* rb_iseq_t, rb_iseq_constant_body and its insns_info */
#define RUBY_ISEQ_BODY 16
#define RUBY_BODY_SIZE 4
#define RUBY_BODY_CODE 8
#define RUBY_BODY_PATH 64
#define RUBY_BODY_BASE_LABEL 72
#define RUBY_BODY_LABEL 80
#define RUBY_INFO_COUNT 16
#define RUBY_INFO_INDEX 24
#define RUBY_INFO_ENTRY_SIZE 12

/*
 * The variable has no symbol in a stripped Ruby 3.3, nor a fixed place in any. But it is in the
 * static TLS, and the only word there that points to what its own thread points back to.
 */
__noinline int ruby_seek_context(struct frame_notes *notes, struct ruby_state *state)
{
	struct ruby_context context;
	struct ruby_walk *walk;
	__u64 known_depth, ec;

	if (!notes || !state)
		return false;
	walk = ruby_walk_of(notes);
	known_depth = state->ec_depth;
	walk->depth = known_depth ?: walk->depth + sizeof(ec);
	if (walk->depth > RUBY_MAX_EC_DEPTH || !load_user(&ec, notes->start - walk->depth))
		return false;
	/* The links of a list, such as malloc's, lead back to it too. */
	if (!ec || !load_user(&context, ec) || context.stack_words > RUBY_MAX_STACK_WORDS ||
	    context.frame - context.stack - 1 >= context.stack_words * sizeof(__u64) ||
	    read_word(context.thread + state->layout.thread_ec) != ec)
		return !known_depth;
	state->ec_depth = walk->depth;
	walk->frame = context.frame;
	walk->stack_end = context.stack + context.stack_words * sizeof(__u64);
	/* A thread takes its megabyte for Ruby's frames from its own stack, as it starts. */
	notes->native_end = context.stack;
	return true;
}

/*
 * Takes the walk's value, an environment, to its method or to the next one out. True for a method.
 */
__noinline int ruby_take_method(struct ruby_walk *walk)
{
	__u64 env, entry;

	if (!walk || !walk->value)
		return true;
	env = walk->value;
	entry = read_word(env - RUBY_ENV_METHOD);
	if ((ruby_flags_of(entry) & RUBY_IMEMO_MASK) == RUBY_IMEMO_SVAR)
		entry = read_word(entry + RUBY_SVAR_METHOD);
	if ((ruby_flags_of(entry) & RUBY_IMEMO_MASK) == RUBY_IMEMO_METHOD) {
		walk->value = entry;
		return true;
	}
	walk->value = read_word(env) & RUBY_ENV_IS_LOCAL
			      ? 0
			      : read_word(env - RUBY_ENV_OUTER) & ~RUBY_ENV_TAGS;
	return false;
}

/* Replaces the walk's value, an environment, with the method that it lies in or with 0. */
__noinline int ruby_find_method(struct ruby_walk *walk)
{
#pragma clang loop unroll(disable)
	for (int i = 0; i < RUBY_MAX_BLOCK_DEPTH; i++) {
		if (ruby_take_method(walk))
			return 0;
	}
	if (walk)
		walk->value = 0;
	return 0;
}

__noinline int ruby_note_builtin(struct frame_notes *notes, const struct ruby_state *state,
				 __u64 method)
{
	if (!notes || !state)
		return 0;
	if (method) {
		ruby_note_owner(notes, state, read_word(method + RUBY_METHOD_OWNER));
		ruby_find_id_text(
			ruby_walk_of(notes), state,
			read_word(read_word(method + RUBY_METHOD_DEFINITION) + RUBY_DEFINITION_ID));
		note_text(notes, NOTE_NAME, &ruby_walk_of(notes)->text, 0);
	} else {
		note_value(notes, NOTE_NAME, 0);
	}
	return note_value(notes, NOTE_BUILTIN_FRAME, 0);
}

/* A label is its base label, with something like "block in " before it. The class goes between. */
__noinline int ruby_note_label(struct frame_notes *notes, const struct ruby_state *state,
			       __u64 body, __u64 method)
{
	__u64 base_label = read_word(body + RUBY_BODY_BASE_LABEL), base_length;
	struct ruby_walk *walk;

	if (!notes || !state)
		return 0;
	walk = ruby_walk_of(notes);
	ruby_find_text(walk, state, base_label);
	base_length = walk->text.length;
	ruby_find_text(walk, state, read_word(body + RUBY_BODY_LABEL));
	if (walk->text.length > base_length) {
		walk->text.length -= base_length;
		note_text(notes, NOTE_NAME, &walk->text, 0);
	}
	/* The block of a define_method has the label of the place where it was written. */
	if (method && (read_word(read_word(method + RUBY_METHOD_DEFINITION)) &
		       RUBY_DEFINITION_TYPE_MASK) == RUBY_DEFINED_BY_ISEQ)
		ruby_note_owner(notes, state, read_word(method + RUBY_METHOD_OWNER));
	ruby_find_text(walk, state, base_label);
	return note_text(notes, NOTE_NAME, &walk->text, 0);
}

/* 0 if it has none. The program counter is past the instruction that runs. */
__noinline int ruby_find_line(const struct ruby_state *state, __u64 body, __u64 pc)
{
	__u64 place = (pc - read_word(body + RUBY_BODY_CODE)) / sizeof(__u64);
	__u64 info, count, rank = 1;
	__s32 line;

	if (!state || place > (__u32)read_word(body + RUBY_BODY_SIZE))
		return 0;
	info = body + state->layout.insns_info;
	count = (__u32)read_word(info + RUBY_INFO_COUNT);
	if (count > 1)
		rank = ruby_find_rank(read_word(info + RUBY_INFO_INDEX), place - (place > 0),
				      read_word);
	if (rank - 1 >= count ||
	    !load_user(&line, read_word(info) + (rank - 1) * RUBY_INFO_ENTRY_SIZE))
		return 0;
	return line > 0 ? line : 0;
}

/* It is a string, or an array of that and the real path. */
static __always_inline void ruby_note_path(struct frame_notes *notes,
					   const struct ruby_state *state, __u64 path)
{
	struct ruby_walk *walk = ruby_walk_of(notes);

	walk->value = path;
	ruby_take_element(walk, state, 0);
	path = walk->value ?: path;
	if (!is_new_file(notes, path))
		return;
	ruby_find_text(walk, state, path);
	note_text(notes, NOTE_FILE, &walk->text, 0);
}

__noinline int ruby_step(struct frame_notes *notes, struct ruby_state *state)
{
	__u64 frame, flags, iseq, body;
	struct ruby_walk *walk;

	if (!notes || !state)
		return false;
	walk = ruby_walk_of(notes);
	frame = walk->frame;
	if (!frame)
		return ruby_seek_context(notes, state);
	if (frame >= walk->stack_end)
		return frame == walk->stack_end ? end_at_root(notes) : end_in_nonsense(notes);
	walk->frame += state->layout.frame_size;
	walk->value = read_word(frame + RUBY_FRAME_EP);
	flags = read_word(walk->value);
	if (!flags || !has_room_for_frame(notes))
		return false;
	ruby_find_method(walk);
	if ((flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_CFUNC)
		ruby_note_builtin(notes, state, walk->value);
	if (flags & RUBY_FRAME_IS_C || (flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_DUMMY)
		return true;

	iseq = read_word(frame + RUBY_FRAME_ISEQ);
	if ((ruby_flags_of(iseq) & RUBY_IMEMO_MASK) != RUBY_IMEMO_ISEQ)
		return false;
	body = read_word(iseq + RUBY_ISEQ_BODY);
	ruby_note_label(notes, state, body, walk->value);
	ruby_note_path(notes, state, read_word(body + RUBY_BODY_PATH));
	note_value(notes, NOTE_FRAME,
		   ruby_find_line(state, body, read_word(frame + RUBY_FRAME_PC)));
	/* The code is threaded: an instruction is an address in the function that runs them all. */
	if (flags & RUBY_FRAME_FINISHES)
		note_value(notes, NOTE_CODE_BOUNDARY, read_word(read_word(body + RUBY_BODY_CODE)));
	return true;
}
