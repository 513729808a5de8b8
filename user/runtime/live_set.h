/* The probes that follow blocks: an allocator's entry points, their exits, and its frees. */
#pragma once

#include "runtime/plan.h"

/* Adds the first two to `plan->live`, which has the frees. */
void plan__complete_live_set(struct runtime_plan *plan, struct elf_file *file);
/* The exits of a function of the file that returns a block. */
void probe_set__add_exits(struct probe_set *set, struct elf_file *file, uint64_t function);
