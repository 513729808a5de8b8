#include "util/hashmap.h"

#include <string.h>

#include "util/alloc.h"

uint64_t hash_u64(uint64_t value)
{
	/* Address space randomization supplies the key. */
	value ^= (uintptr_t)&hash_u64;
	value = (value ^ (value >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
	value = (value ^ (value >> 29)) * UINT64_C(0xbf58476d1ce4e5b9);
	return value ^ (value >> 32);
}

uint64_t hash_bytes(const void *key, size_t size)
{
	uint64_t hash = size * UINT64_C(0x9e3779b97f4a7c15);
	const char *bytes = key;
	uint64_t word;

	for (; size > sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = hash_u64(hash ^ word);
	}
	word = 0;
	memcpy(&word, bytes, size);
	return hash_u64(hash ^ word);
}

static size_t home_of(const struct hashmap *map, uint64_t key)
{
	return hash_u64(key) & (map->capacity - 1);
}

/* The key's entry, or the free one where it belongs. */
static struct hashmap_entry *probe(const struct hashmap *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->entries[at].used && map->entries[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->entries[at];
}

static void grow(struct hashmap *map)
{
	struct hashmap old = *map;

	map->capacity = MAX(old.capacity * 2, 8);
	map->entries = xcalloc(map->capacity, sizeof(*map->entries));
	hashmap_for_each(entry, &old)
		*probe(map, entry->key) = *entry;
	free(old.entries);
}

struct hashmap_entry *hashmap__find(const struct hashmap *map, uint64_t key)
{
	struct hashmap_entry *entry = map->count ? probe(map, key) : NULL;

	return entry && entry->used ? entry : NULL;
}

struct hashmap_entry *hashmap__insert(struct hashmap *map, uint64_t key)
{
	struct hashmap_entry *entry;

	if (map->count * 4 >= map->capacity * 3)
		grow(map);
	entry = probe(map, key);
	if (!entry->used) {
		*entry = (struct hashmap_entry){ .key = key, .used = true };
		map->count++;
	}
	return entry;
}

void hashmap__remove(struct hashmap *map, uint64_t key)
{
	struct hashmap_entry *entry = hashmap__find(map, key);
	size_t mask = map->capacity - 1;
	size_t hole;

	if (!entry)
		return;
	/* Pull back each later entry of the run that would be cut off from its home. */
	hole = (size_t)(entry - map->entries);
	for (size_t at = (hole + 1) & mask; map->entries[at].used; at = (at + 1) & mask) {
		if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].used = false;
	map->count--;
}

void hashmap__clear(struct hashmap *map)
{
	free(map->entries);
	memset(map, 0, sizeof(*map));
}

struct hashmap_entry *hashmap__next(const struct hashmap *map, const struct hashmap_entry *entry)
{
	for (size_t at = entry ? (size_t)(entry - map->entries) + 1 : 0; at < map->capacity; at++) {
		if (map->entries[at].used)
			return &map->entries[at];
	}
	return NULL;
}
