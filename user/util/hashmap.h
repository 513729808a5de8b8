/* A map from 64-bit keys to 64-bit values or pointers. All zeroes is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Packed, since a table may have millions. */
struct __attribute__((packed)) hashmap_entry {
	uint64_t key;
	union {
		uint64_t value;
		void *pointer;
	};
	bool used;
};

struct hashmap {
	struct hashmap_entry *entries;
	size_t count;
	size_t capacity;
};

/* Entries move at the next insertion or removal. */
struct hashmap_entry *hashmap__find(const struct hashmap *map, uint64_t key);
/* Finds the key's entry, or adds one whose value is 0. */
struct hashmap_entry *hashmap__insert(struct hashmap *map, uint64_t key);
void hashmap__remove(struct hashmap *map, uint64_t key);
/* Leaves an empty map. What the values point to is the caller's. */
void hashmap__clear(struct hashmap *map);
/* The first entry after `entry`, or the first of all after NULL. */
struct hashmap_entry *hashmap__next(const struct hashmap *map, const struct hashmap_entry *entry);

static inline void *hashmap__pointer(const struct hashmap *map, uint64_t key)
{
	const struct hashmap_entry *entry = hashmap__find(map, key);

	return entry ? entry->pointer : NULL;
}

#define hashmap_for_each(entry, map)                                                               \
	for (struct hashmap_entry *entry = hashmap__next(map, NULL); entry;                        \
	     (entry) = hashmap__next(map, entry))

/* Keyed per run, so that a target cannot choose addresses or names that collide. */
uint64_t hash_u64(uint64_t value);
uint64_t hash_bytes(const void *key, size_t size);
