/*
 * A pointer to free that was copied before the injection goes round the library, and its blocks
 * would pass for leaks. So --live probes the allocator's own functions that end a block. The
 * library must not hit those probes on every call, and takes a detour: a copy of the function's
 * first instructions, up to and with the probed one, and a jump to the rest. Nothing of the
 * allocator is changed, and while no tracer follows frees, a detour leads straight to the
 * function's start.
 */
#pragma once

#include "inject/survey.h"

/*
 * Fills in the table of the library at `base`, unless that was done. A function that gets no detour
 * is only costlier to follow.
 */
void write_detours(const struct survey *survey, struct elf_file *library, uint64_t base);
