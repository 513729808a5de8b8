#pragma once

#include "gctrace/runtime/go.h"
#include "maps.h"

__noinline int go_read(struct reading *reading, struct go_state *state)
{
	return reading && state ? 0 : 0;
}
