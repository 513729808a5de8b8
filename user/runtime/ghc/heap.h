/* Walks GHC's heap, as a major collection leaves it. */
#pragma once

#include "runtime/ghc/closures.h"

struct ghc_heap {
	VEC(uint64_t) thread_tables; /* the variables that may be gc_threads */
	struct ghc_sizes sizes;
};

/* The walk's arguments are those of stat_endGC(). */
void ghc_heap__walk(const struct ghc_heap *heap, struct heap_walk *walk);
