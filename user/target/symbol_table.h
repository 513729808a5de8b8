/* One .dynsym or .symtab. Its index by address is built when it is first needed. */
#pragma once

#include "target/elf_image.h"
#include "target/symbol_index.h"

/* Larger tables are left out. */
#define MAX_SYMBOLS (2 << 20)

struct symbol_table;

/* `type` is SHT_DYNSYM or SHT_SYMTAB. Returns 0, -ENOENT, -E2BIG, -ENOTSUP or -EINVAL. */
int symbol_table__new(const struct elf_image *image, uint32_t type, struct symbol_table **table);
void symbol_table__free(struct symbol_table *table);
size_t symbol_table__count(const struct symbol_table *table);

/* Those that are defined. With no index, it only counts them. */
size_t symbol_table__add_to(const struct symbol_table *table, struct symbol_index *index);
/*
 * The function whose size covers the address, or that starts right at it. `name`, unless NULL, gets
 * the most public of its names.
 */
bool symbol_table__function_at(struct symbol_table *table, uint64_t address,
			       struct address_range *range, char *name, size_t name_size);
/* To the starts of the last function at or before the address and of the next, if they are nearer.
 */
void symbol_table__narrow(struct symbol_table *table, uint64_t address, struct address_range *gap);
