#pragma once

#include "gctrace/runtime/v8.h"
#include "maps.h"

__noinline int v8_read(struct reading *reading, struct v8_state *state)
{
	return reading && state ? 0 : 0;
}
