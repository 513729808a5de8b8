/*
 * Calls the channel's reader. Each is a global function, so that it is verified once:
 *
 *	__noinline int NAME_read(struct reading *reading, struct NAME_state *state);
 *
 * It must check both pointers, and return 0. `state` is the channel's own copy of what the
 * runtime's open() hook filled in, and the reader may write to it.
 */
#pragma once

#include "runtime/ghc.h"
#include "runtime/julia.h"
#include "runtime/ocaml.h"

#define CALL_READER(name)                                                                          \
	_Static_assert(sizeof(struct name##_state) <= READER_STATE_WORDS * 8, "state too large");  \
	if (hit->channel->reader == READER_##name)                                                 \
		name##_read(hit->reading, (struct name##_state *)hit->channel->reader_state);

static __always_inline void call_reader(struct hit *hit, __u32 point)
{
	hit->reading->point = point;
	FOR_EACH_READER(CALL_READER)
}
