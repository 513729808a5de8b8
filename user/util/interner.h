/*
 * Numbers byte strings densely from 0, in the order of their first arrival, and keeps one copy of
 * each. All zeroes is an empty one for keys of any length. With `key_size` set, all keys have that
 * size and lie in one aligned array.
 */
#pragma once

#include <stdint.h>

#include "util/vec.h"

#define INTERNER_ABSENT UINT32_MAX

struct interner {
	uint32_t key_size;
	uint32_t count;
	VEC(char) bytes;    /* callers keep it below 4 GiB */
	VEC(uint32_t) ends; /* of each key, unless they have one size */
	/*
	 * Number + 1, by hash. A struct hashmap would take six times the room, in the largest
	 * tables that gctrace has.
	 */
	uint32_t *slots;
	uint32_t capacity;
};

uint32_t interner__find(const struct interner *interner, const void *key, size_t size);
/* The key's number. A new key is INTERNER_ABSENT if there are `limit` already. */
uint32_t interner__add(struct interner *interner, const void *key, size_t size, size_t limit);
/* Gives back the memory of the index, for one that is only read by number from now on. */
void interner__freeze(struct interner *interner);
/* Leaves an empty one with the same key size. */
void interner__clear(struct interner *interner);

/* Keys move at the next addition. */
static inline const void *interner__key(const struct interner *interner, uint32_t id)
{
	if (interner->key_size)
		return interner->bytes.items + (size_t)id * interner->key_size;
	return interner->bytes.items + (id ? interner->ends.items[id - 1] : 0);
}
