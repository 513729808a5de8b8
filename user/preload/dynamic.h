/* The dynamic linker's tables of a loaded object. Nothing here calls the C library. */
#pragma once

#include <link.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

#pragma GCC visibility push(hidden)

/* These return NULL or 0 for what the object lacks. */
const Elf64_Dyn *dynamic_section(const struct dl_phdr_info *object);
uint64_t dynamic_value(const Elf64_Dyn *entry, Elf64_Sxword tag);
const void *table_at(const Elf64_Dyn *dynamic, Elf64_Addr bias, Elf64_Sxword tag);
/* A definition, of the default version. */
const Elf64_Sym *find_symbol(const Elf64_Dyn *dynamic, Elf64_Addr bias, const char *name);

#pragma GCC visibility pop
