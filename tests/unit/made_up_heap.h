/* A heap that a test lays out in its own memory, and then damages, for a walker to read. */
#pragma once

#include "unit.h"

#include "walk/walk.h"

#define HEAP_BASE UINT64_C(0x4200000000)
/* Far more than a walk needs that ends by itself. */
#define HEAP_READ_LIMIT 200000

struct made_up_heap {
	uint64_t *words;
	uint64_t size; /* in bytes, and in whole pages */
	uint64_t used;
	uint64_t reads;
};

static inline struct made_up_heap made_up_heap__new(uint64_t size)
{
	return (struct made_up_heap){ xcalloc(size, 1), .size = size };
}

static inline void *made_up_heap__at(const struct made_up_heap *heap, uint64_t address)
{
	assert_in_range(address, HEAP_BASE, HEAP_BASE + heap->size - 1);
	return (char *)heap->words + (address - HEAP_BASE);
}

static inline void made_up_heap__put(struct made_up_heap *heap, uint64_t address, uint64_t word)
{
	memcpy(made_up_heap__at(heap, address), &word, sizeof(word));
}

/* Returns the address of that many zeroes. */
static inline uint64_t made_up_heap__take(struct made_up_heap *heap, uint64_t size,
					  uint64_t alignment)
{
	uint64_t offset = roundup(heap->used, alignment);

	heap->used = offset + size;
	assert_true(heap->used <= heap->size);
	return HEAP_BASE + offset;
}

static inline bool made_up_heap__read(void *context, uint64_t address, void *buffer, size_t size)
{
	struct made_up_heap *heap = context;
	uint64_t offset = address - HEAP_BASE;

	assert_true(++heap->reads < HEAP_READ_LIMIT);
	if (offset > heap->size || size > heap->size - offset)
		return false;
	memcpy(buffer, (char *)heap->words + offset, size);
	return true;
}

static inline struct heap_walk *made_up_heap__walk(struct made_up_heap *heap)
{
	heap->reads = 0;
	return heap_walk__new((struct heap_memory){ made_up_heap__read, heap }, true);
}

/* Most words are 0 and mean nothing, so those that are not are picked. */
static inline uint64_t *made_up_heap__pick(struct made_up_heap *heap, uint64_t *seed)
{
	uint64_t count = heap->used / sizeof(uint64_t), at = random_below(seed, count);

	for (uint64_t steps = 0; !heap->words[at] && steps < count; steps++)
		at = (at + 1) % count;
	return &heap->words[at];
}

/* Makes cycles, wild pointers and huge sizes. */
static inline void made_up_heap__damage(struct made_up_heap *heap, uint64_t *seed)
{
	uint64_t *word = made_up_heap__pick(heap, seed);
	const uint64_t choices[] = {
		0,
		UINT64_MAX,
		*made_up_heap__pick(heap, seed),
		*word ^ UINT64_C(1) << random_below(seed, 64),
		HEAP_BASE + (uint64_t)((char *)word - (char *)heap->words),
		HEAP_BASE + random_below(seed, heap->used / 8) * 8,
		random_below(seed, UINT64_MAX),
	};

	*word = choices[random_below(seed, ARRAY_SIZE(choices))];
}

/* A walk that did not fail has totals that add up. */
static inline void assert_balanced(const struct heap_walk *walk)
{
	const struct census_totals *totals = &walk->census->totals;
	uint64_t bytes = 0;

	if (walk->status != WALK_GOES_ON) {
		assert_non_null(walk->problem);
		return;
	}
	vec_for_each(tally, &walk->tallies)
		bytes += tally->bytes;
	assert_int_equal(bytes, totals->bytes);
	assert_true(bytes + totals->garbage_bytes + totals->unreadable_bytes <= totals->heap_bytes);
}

/* Walks the heap again and again, each time with a few other words damaged. */
static inline void made_up_heap__fuzz(struct made_up_heap *heap, int rounds,
				      void (*walk_heap)(void *state, struct heap_walk *walk),
				      void *state)
{
	uint64_t *sound = xmemdup(heap->words, heap->size, heap->size);
	uint64_t seed = 1;
	int noticed = 0;

	for (int round = 0; round < rounds; round++) {
		struct heap_walk *walk = made_up_heap__walk(heap);

		for (uint64_t i = 0; i <= (uint64_t)round % 8; i++)
			made_up_heap__damage(heap, &seed);
		walk_heap(state, walk);
		assert_balanced(walk);
		noticed += walk->status != WALK_GOES_ON || heap_walk__is_doubtful(walk);
		heap_walk__free(walk);
		memcpy(heap->words, sound, heap->size);
	}
	free(sound);
	assert_true(noticed > rounds / 10);
}
