/*
 * Calls the channel's reader. Each is a global function, so that it is verified once:
 *
 *	__noinline int NAME_read(struct reading *reading, struct NAME_state *state);
 *
 * It must check both pointers, and return 0. `state` is the channel's own copy of what the
 * runtime's open() hook filled in, and the reader may write to it.
 *
 * Older kernels allow a chain of 8 calls, and 512 bytes of stack for them all.
 */
#pragma once

#include "frame_notes.h"
#include "runtime/ocaml.h"

#ifdef ARCH_X86_64
#include "runtime/boehm.h"
#include "runtime/cpython.h"
#include "runtime/ghc.h"
#include "runtime/go.h"
#include "runtime/julia.h"
#include "runtime/jvm.h"
#include "runtime/ruby.h"
#include "runtime/v8.h"
#endif

#define CALL_READER(name)                                                                          \
	_Static_assert(sizeof(struct name##_state) <= sizeof(struct reader_state),                 \
		       "state too large");                                                         \
	if (channel->reader == READER_##name)                                                      \
		return name##_read(reading, (struct name##_state *)&channel->reader_state);

/* Global, or the verifier would follow the rest of the program once for each reader. */
__noinline int call_reader(struct reading *reading, struct channel *channel, __u32 probe_id)
{
	if (!reading || !channel)
		return 0;
	reading->probe_id = probe_id;
	FOR_EACH_READER(CALL_READER)
	return 0;
}

/* Two loops of this many turns make the most steps that an interpreter gets for a sample. */
#define NOTE_TURNS 64

/* A loop for each: the verifier then has one path to follow in each turn. */
#define CALL_INTERPRETER(name)                                                                     \
	_Static_assert(sizeof(struct name##_walk) <= NOTE_SCRATCH_WORDS * 8, "walk too large");    \
	if (channel->reader == READER_##name) {                                                    \
		_Pragma("clang loop unroll(disable)") for (int i = 0; i < NOTE_TURNS; i++)         \
		{                                                                                  \
			if (!name##_step(notes, (struct name##_state *)&channel->reader_state))    \
				return false;                                                      \
		}                                                                                  \
		return true;                                                                       \
	}

__noinline int take_steps(struct frame_notes *notes, struct channel *channel)
{
	if (!notes || !channel)
		return false;
	FOR_EACH_INTERPRETER(CALL_INTERPRETER)
	return false;
}

static __always_inline void note_frames(struct frame_notes *notes, struct channel *channel,
					__u64 start)
{
	notes->size = notes->is_whole = notes->last_file = notes->nonsense = notes->native_end = 0;
	__builtin_memset(notes->scratch, 0, sizeof(notes->scratch));
	notes->start = start;
	notes->is_out_of_steps = true;
#pragma clang loop unroll(disable)
	for (int i = 0; i < NOTE_TURNS; i++) {
		if (!take_steps(notes, channel)) {
			notes->is_out_of_steps = false;
			break;
		}
	}
	add(&channel->nonsense, notes->nonsense);
}
