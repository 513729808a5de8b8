/* A process's files, in the order in which its dynamic linker searches them for a symbol. */
#pragma once

#include "target/address_space.h"

/* They belong to the address space. */
typedef VEC(struct elf_file *) elf_files;

/* Each once. Those that the linker does not list, or not yet, follow in the order of their mapping.
 */
void link_order__read(elf_files *files, const struct process *process,
		      const struct address_space *space);
