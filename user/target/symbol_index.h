/*
 * A file's symbols by name, as plain data. It holds 64-bit hashes in place of the names, and is
 * safe to search whatever its bytes are.
 */
#pragma once

#include "target/elf_file.h"

struct indexed_symbol {
	uint64_t hash; /* 0 in an empty slot */
	uint64_t address;
	uint32_t size;
	uint16_t type; /* STT_* */
	uint16_t rank; /* of several with one name, the first of the highest is kept */
};

struct symbol_index {
	struct indexed_symbol *slots;
	size_t capacity;
};

void symbol_index__init(struct symbol_index *index, size_t most_symbols);
/* The name need not end with a NUL. Unlike hash_bytes(), this is the same in every process. */
uint64_t symbol_index__hash(const char *name, size_t length);
/* Best a few dozen at a time: their slots are then fetched from memory together. */
void symbol_index__add(struct symbol_index *index, const struct indexed_symbol *symbols,
		       size_t count);
bool symbol_index__find(const struct symbol_index *index, const char *name,
			struct elf_symbol *symbol);
