/* The slow paths of Julia's allocator, which have no symbols: they are found by reading code. */
#pragma once

#include "runtime/runtime.h"

/* All of them or none, as some alone would give a skewed profile. */
bool julia_find_points(struct elf_file *file, struct recognition *found);
/* Leaves `version` as it is unless ijl_ver_string() plainly returns one. */
void julia_find_version(struct elf_file *file, char *version, size_t size);
