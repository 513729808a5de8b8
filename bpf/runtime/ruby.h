#pragma once

#include "frame_notes.h"
#include "gctrace/runtime/ruby.h"
#include "maps.h"

__noinline int ruby_read(struct reading *reading, struct ruby_state *state)
{
	return reading && state ? 0 : 0;
}

__noinline int ruby_note_frames(struct frame_notes *notes, struct ruby_state *state, __u64 start)
{
	return notes && state && start;
}
