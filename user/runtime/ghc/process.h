/* What is known of GHC's runtime in a file, and the hooks that work from that. */
#pragma once

#include "runtime/ghc/locations.h"
#include "runtime/runtime.h"

struct ghc_facts {
	struct ghc_locations at;
	struct ghc_state reader;	   /* with the file's addresses */
	struct memory_range allocators[3]; /* the C functions that a primitive calls */
};

struct ghc_process {
	uint64_t table; /* the array of capabilities; 0 until the runtime has started */
};

/* Sums the capabilities' own counters. */
bool ghc_read_allocated(struct runtime_process *process, uint64_t *bytes);

void *ghc_open_names(const struct language_target *target);
void ghc_close_names(void *context);
bool ghc_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder);
void ghc_name_type(void *context, const struct snapshot *snapshot, char *name, size_t size);
