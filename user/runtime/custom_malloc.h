/* Any other file that defines malloc: an allocator, or a wrapper in front of one. */
#pragma once

#include "runtime/plan.h"

extern const struct runtime custom_malloc_runtime;

/* Allows for what is not known of its code. */
void custom_malloc__widen_plan(struct runtime_plan *plan, struct elf_file *file);
/* The file whose malloc the process's calls reach past the sampler library, if it is such a one. */
struct elf_file *custom_malloc__find_bound(const struct runtime_process *process);
