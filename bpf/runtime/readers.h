/*
 * Calls the channel's reader. Each is a global function, so that it is verified once:
 *
 *	__noinline int NAME_read(struct reading *reading, struct NAME_state *state);
 *
 * It must check both pointers, and return 0. `state` is the channel's own copy of what the
 * runtime's open() hook filled in, and the reader may write to it.
 */
#pragma once

#include "runtime/boehm.h"
#include "runtime/cpython.h"
#include "runtime/ghc.h"
#include "runtime/go.h"
#include "runtime/julia.h"
#include "runtime/jvm.h"
#include "runtime/ocaml.h"
#include "runtime/ruby.h"
#include "runtime/v8.h"

#define CALL_READER(name)                                                                          \
	_Static_assert(sizeof(struct name##_state) <= READER_STATE_WORDS * 8, "state too large");  \
	if (hit->channel->reader == READER_##name)                                                 \
		name##_read(hit->reading, (struct name##_state *)hit->channel->reader_state);

static __always_inline void call_reader(struct hit *hit, __u32 point)
{
	hit->reading->point = point;
	FOR_EACH_READER(CALL_READER)
}

/* NAME_note_frames() is global too. It returns false if a check of the layout failed. */
#define CALL_INTERPRETER(name)                                                                     \
	if (channel->reader == READER_##name)                                                      \
		makes_sense = name##_note_frames(                                                  \
			notes, (struct name##_state *)channel->reader_state, start);

__noinline int note_frames(struct frame_notes *notes, struct channel *channel, __u64 start)
{
	bool makes_sense = true;

	if (!notes || !channel)
		return 0;
	notes->size = notes->is_whole = notes->last_file = 0;
	FOR_EACH_INTERPRETER(CALL_INTERPRETER)
	add(&channel->nonsense, !makes_sense);
	return 0;
}
