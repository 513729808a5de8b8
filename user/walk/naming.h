/* Turns a finished walk into a census, while the process runs again. */
#pragma once

#include "walk/walker.h"

/* Takes the census out of the walk. */
struct census *heap_walk__finish(struct heap_walk *walk, const struct heap_walker *walker,
				 void *state, struct profile *profile);
