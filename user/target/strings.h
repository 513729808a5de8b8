/* The string constants of a file. */
#pragma once

#include "target/elf_file.h"

/* The start of a string in .rodata that holds the text; or 0. */
uint64_t find_string_with(struct elf_file *file, const char *text);
/* False unless a string that fits starts there. */
bool read_string(struct elf_file *file, uint64_t address, char *text, size_t size);
