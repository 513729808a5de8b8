/* Each safepoint is for a VM operation. Their numbers differ between builds; their names do not. */
#pragma once

#include "gctrace/runtime/jvm.h"
#include "target/elf_file.h"

#define JVM_OPERATION_NAMES "_ZN12VM_Operation6_namesE"

/* Fills in the reader's table, and its counters of single operations. False if there are none. */
bool jvm_find_operations(struct elf_file *file, struct jvm_state *state);
/* Empty if there is no such type. */
void jvm_name_operation(struct elf_file *file, uint64_t table, uint64_t type, char *name,
			size_t size);
