/*
 * One .dynsym or .symtab, searched by name or by address.
 *
 * Every mapped file is asked for a few dozen names, and most never appear in a stack. So a table
 * keeps four bytes of hash for each symbol and leaves the names on disk; the index by address is
 * built when it is first needed.
 */
#pragma once

#include "target/elf_file.h"
#include "target/elf_image.h"

/* Larger tables are left out. */
#define MAX_SYMBOLS (2 << 20)
#define MAX_SYMBOL_STRINGS_SIZE (256 << 20)

struct symbol_table;

/* `type` is SHT_DYNSYM or SHT_SYMTAB. Returns 0, -ENOENT, -E2BIG, -ENOTSUP or -EINVAL. */
int symbol_table__new(const struct elf_image *image, uint32_t type, struct symbol_table **table);
void symbol_table__free(struct symbol_table *table);
/* The memory that it takes to search it in both ways. */
uint64_t symbol_table__size(const struct symbol_table *table);

bool symbol_table__find(struct symbol_table *table, const char *name, struct elf_symbol *symbol);
/*
 * The function whose size covers the address, or that starts right at it. `name`, unless NULL, gets
 * the most public of its names.
 */
bool symbol_table__function_at(struct symbol_table *table, uint64_t address,
			       struct address_range *range, char *name, size_t name_size);
/* To the starts of the last function at or before the address and of the next, if they are nearer.
 */
void symbol_table__narrow(struct symbol_table *table, uint64_t address, struct address_range *gap);
