#pragma once

#include "gctrace/runtime/jvm.h"
#include "maps.h"

__noinline int jvm_read(struct reading *reading, struct jvm_state *state)
{
	return reading && state ? 0 : 0;
}
