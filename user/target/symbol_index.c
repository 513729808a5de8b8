#include "target/symbol_index.h"

#include <elf.h>
#include <string.h>

#include "util/alloc.h"

/* Only a file that is made to collide comes near this. */
#define MAX_PROBES 2048
#define CACHE_LINE 64

uint64_t symbol_index__hash(const char *name, size_t length)
{
	uint64_t hash = length;

	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		unsigned __int128 product;
		uint64_t word = 0;

		if (length - at >= sizeof(word))
			memcpy(&word, name + at, sizeof(word));
		else
			memcpy(&word, name + at, length - at);
		product = (unsigned __int128)(hash ^ word ^ UINT64_C(0xbf58476d1ce4e5b9)) *
			  UINT64_C(0x9e3779b97f4a7c15);
		hash = (uint64_t)product ^ (uint64_t)(product >> 64);
	}
	return hash ?: 1;
}

static size_t home_of(const struct symbol_index *index, uint64_t hash)
{
	return (size_t)((unsigned __int128)hash * index->capacity >> 64);
}

/* The name's slot, or the empty one where it belongs; or NULL. */
static struct indexed_symbol *slot_of(const struct symbol_index *index, uint64_t hash)
{
	size_t at = home_of(index, hash);

	for (size_t left = MIN(index->capacity, MAX_PROBES); left; left--) {
		if (!index->slots[at].hash || index->slots[at].hash == hash)
			return &index->slots[at];
		at = at + 1 < index->capacity ? at + 1 : 0;
	}
	return NULL;
}

void symbol_index__init(struct symbol_index *index, size_t most_symbols)
{
	index->capacity = most_symbols + most_symbols / 4 + 1;
	/* Not calloc(): a page that is read before it is written takes two faults. */
	index->slots = xmalloc(index->capacity * sizeof(*index->slots));
	memset(index->slots, 0, index->capacity * sizeof(*index->slots));
}

void symbol_index__add(struct symbol_index *index, const struct indexed_symbol *symbols,
		       size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const char *home = (const char *)&index->slots[home_of(index, symbols[i].hash)];

		__builtin_prefetch(home);
		__builtin_prefetch(home + CACHE_LINE);
	}
	for (const struct indexed_symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		struct indexed_symbol *slot = slot_of(index, symbol->hash);

		if (slot && (!slot->hash || slot->rank < symbol->rank))
			*slot = *symbol;
	}
}

bool symbol_index__find(const struct symbol_index *index, const char *name,
			struct elf_symbol *symbol)
{
	const struct indexed_symbol *slot = slot_of(index, symbol_index__hash(name, strlen(name)));

	if (!slot || !slot->hash)
		return false;
	*symbol = (struct elf_symbol){ slot->address, slot->size, slot->type == STT_FUNC,
				       slot->type == STT_TLS };
	return true;
}
