/*
 * An address has one bucket in each of a few tables, and goes into the first with room. Nothing
 * ever moves, so each change is one atomic operation, and a fork or a signal may come at any point.
 * The tables grow in size, and pages of the larger ones stay untouched until they are needed.
 */
#include "preload/block_set.h"

#define BUCKET_SLOTS 16
#define TABLES 4
#define PAGE 4096
/* A counter that gets here stays, and every block that shares it is taken to be in the set. */
#define STUCK UINT8_MAX

static const size_t first_bucket[TABLES + 1] = { 0, 1 << 7, 1 << 11, 1 << 14, 5 << 14 };

_Alignas(PAGE) uint8_t block_filter[1 << BLOCK_FILTER_BITS];
static _Alignas(PAGE) const void *buckets[5 << 14][BUCKET_SLOTS];
static bool is_used[TABLES];

static bool replace(int table, const void *block, const void *from, const void *to)
{
	uint64_t hash = (uintptr_t)block * 0x9e3779b97f4a7c15 >> 32;
	size_t count = first_bucket[table + 1] - first_bucket[table];
	const void **slots = buckets[first_bucket[table] + (hash * count >> 32)];

	for (int i = 0; i < BUCKET_SLOTS; i++) {
		if (__atomic_load_n(&slots[i], __ATOMIC_RELAXED) == from &&
		    __sync_bool_compare_and_swap(&slots[i], from, to))
			return true;
	}
	return false;
}

static void count(const void *block, int change)
{
	uint8_t *counter = block_set__counter(block);
	uint8_t seen;

	do
		seen = __atomic_load_n(counter, __ATOMIC_RELAXED);
	while (seen != STUCK && !__sync_bool_compare_and_swap(counter, seen, seen + change));
}

void block_set__add(const void *block)
{
	count(block, 1);
	for (int table = 0; table < TABLES; table++) {
		__atomic_store_n(&is_used[table], true, __ATOMIC_RELAXED);
		if (replace(table, block, NULL, block))
			return;
	}
	/* A needless probe only costs time, where a missed one would be a false leak. */
	__atomic_store_n(block_set__counter(block), STUCK, __ATOMIC_RELAXED);
}

bool block_set__take(const void *block)
{
	if (!block)
		return false;
	for (int table = 0; table < TABLES && __atomic_load_n(&is_used[table], __ATOMIC_RELAXED);
	     table++) {
		if (replace(table, block, block, NULL)) {
			count(block, -1);
			return true;
		}
	}
	return __atomic_load_n(block_set__counter(block), __ATOMIC_RELAXED) == STUCK;
}

void block_set__clear(void (*zero_pages)(void *start, size_t size))
{
	zero_pages(buckets, sizeof(buckets));
	zero_pages(block_filter, sizeof(block_filter));
}
