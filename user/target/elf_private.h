/* What elf_cache.c needs of elf_file.c, and nothing else does. */
#pragma once

#include "target/elf_budget.h"
#include "target/elf_file.h"

/* As elf_cache__open(), but always a new file. */
struct elf_file *elf_file__new(int fd, const char *path, int root_fd, struct elf_budget *budget);
/* Whether anything holds it besides the caller. */
bool elf_file__is_shared(const struct elf_file *file);
