/* Each safepoint is for a VM operation. Their numbers differ between builds; their names do not. */
#pragma once

#include "gctrace/runtime/jvm.h"
#include "target/elf_file.h"

/* Fills in the reader's table, and its counters of single operations. False if there are none. */
bool jvm_find_operations(struct elf_file *file, struct jvm_state *state);
