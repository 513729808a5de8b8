#pragma once

#include "frame_notes.h"
#include "gctrace/runtime/cpython.h"
#include "maps.h"

__noinline int cpython_read(struct reading *reading, struct cpython_state *state)
{
	return reading && state ? 0 : 0;
}

__noinline int cpython_note_frames(struct frame_notes *notes, struct cpython_state *state,
				   __u64 start)
{
	return notes && state && start;
}
