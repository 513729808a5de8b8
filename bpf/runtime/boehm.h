#pragma once

#include "gctrace/runtime/boehm.h"
#include "maps.h"

__noinline int boehm_read(struct reading *reading, struct boehm_state *state)
{
	return reading && state ? 0 : 0;
}
