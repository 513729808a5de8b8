#pragma once

#include "gctrace/runtime/julia.h"
#include "maps.h"

__noinline int julia_read(struct reading *reading, struct julia_state *state)
{
	return reading && state;
}
