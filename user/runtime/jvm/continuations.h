/*
 * A virtual thread that blocks has its frames frozen into stack chunks, which are objects in the
 * heap. When it goes on, only the top few are thawed. The reader copies the others with each
 * sample.
 */
#pragma once

#include "runtime/jvm/vm.h"

/* Tells the reader where they are. A JVM that has none, or others, is left as it was. */
void jvm_find_continuations(struct elf_file *file, struct jvm_facts *jvm);
