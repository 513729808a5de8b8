/* What GHC's hooks keep for one process. */
#pragma once

#include "gctrace/runtime/ghc.h"
#include "runtime/runtime.h"
#include "util/hashmap.h"

struct ghc_process {
	struct ghc_counters counters;
	uint64_t table; /* the array of capabilities; 0 until the runtime has started */
	struct hashmap frame_shapes;
	struct address_range allocators[3]; /* the C functions that a primitive calls */
};

/* Sums the capabilities' own counters. */
bool ghc_read_allocated(struct runtime_process *process, uint64_t *bytes);

bool ghc_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder);
void ghc_name_type(void *context, const struct snapshot *snapshot, char *name, size_t size);
