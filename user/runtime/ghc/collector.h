/* GHC's collecting threads and generations: the roots of all lists of blocks. */
#pragma once

#include "runtime/ghc/heap_layout.h"
#include "walk/walk.h"

struct ghc_collector {
	uint64_t threads;    /* the array that gc_threads points to */
	uint64_t workspaces; /* their offset in a gc_thread, which differs with version and way */
	uint32_t oldest;     /* the number of the last generation */
};

/*
 * Tries each variable as gc_threads. False if none is, as before the runtime has started. It
 * refuses the walk if the collector is the non-moving one.
 */
bool ghc_collector__find(struct ghc_collector *collector, struct heap_walk *walk,
			 const uint64_t *variables, size_t count);
/* False past the last thread. */
bool ghc_collector__workspace(const struct ghc_collector *collector, struct heap_walk *walk,
			      uint32_t thread, uint32_t generation,
			      struct ghc_workspace *workspace);
