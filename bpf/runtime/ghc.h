#pragma once

#include "gctrace/runtime/ghc.h"
#include "maps.h"

__noinline int ghc_read(struct reading *reading, struct ghc_state *state)
{
	return reading && state;
}
