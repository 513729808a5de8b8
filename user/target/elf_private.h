/* What elf_cache.c needs of elf_file.c, and nothing else does. */
#pragma once

#include "target/elf_budget.h"
#include "target/elf_file.h"

/* As elf_cache__open(), but always a new file. */
struct elf_file *elf_file__new(int fd, const char *path, int root_fd, struct elf_budget *budget);
/* The bytes that have been charged for it, whoever owns it. */
uint64_t elf_file__cost(const struct elf_file *file);
/* Whether anything holds it besides the caller. */
bool elf_file__is_shared(const struct elf_file *file);
