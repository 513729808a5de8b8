/*
 * OCaml 5's major heap: for each domain, and for those that have ended, lists of pools by size and
 * lists of large blocks. The layouts are from shared_heap.c and domain.c.
 */
#include "runtime/ocaml/blocks.h"

#define POOL_WORDS 4096
#define POOL_HEAD_WORDS 4
#define SIZE_CLASSES 32

struct heap_stats {
	int64_t pool_words, pool_max_words, pool_live_words, pool_live_blocks, pool_frag_words;
	int64_t large_words, large_max_words, large_blocks;
};

/* caml_heap_state */
struct domain_heap {
	uint64_t pools[4][SIZE_CLASSES];
	uint64_t large[2];
	uint64_t next_to_sweep;
	uint64_t owner;
	struct heap_stats stats;
};

/* pool_freelist */
struct orphan_heap {
	uint64_t free;
	uint64_t lock[5];
	struct heap_stats stats;
	uint64_t pools[2][SIZE_CLASSES];
	uint64_t large;
};

struct large_block {
	uint64_t owner;
	uint64_t next;
	uint64_t block[BLOCK_HEAD_WORDS];
};

/* In words, headers included. From sizeclasses.h. */
static const uint8_t sizes_5_0[SIZE_CLASSES] = { 1,  2,	 3,  4,	 5,  6,	 7,  8,	  9,   10, 12,
						 14, 16, 18, 20, 23, 26, 29, 33,  37,  42, 47,
						 53, 59, 65, 73, 81, 89, 99, 108, 118, 128 };
static const uint8_t sizes_5_2[SIZE_CLASSES] = { 1,  2,	 3,  4,	 5,  6,	 7,  8,	  10,  12, 14,
						 16, 17, 19, 22, 25, 28, 32, 33,  37,  42, 47,
						 53, 59, 65, 73, 81, 89, 99, 108, 118, 128 };

struct pool_walk {
	struct ocaml_heap *heap;
	struct heap_walk *walk;
	uint64_t dead_colours[2];
	double stated_words;
	uint64_t pool[POOL_WORDS];
};

static bool is_dead(const struct pool_walk *pools, uint64_t header)
{
	uint64_t colour = header & COLOUR_MASK;

	return colour == pools->dead_colours[0] || colour == pools->dead_colours[1];
}

/* Returns the bytes of the slots that make no sense. */
static uint64_t count_slots(struct pool_walk *pools, uint64_t size)
{
	uint64_t waste = (POOL_WORDS - POOL_HEAD_WORDS) % size, lost = 0;
	uint64_t first = POOL_HEAD_WORDS + (pools->heap->minor_version >= 2 ? waste : 0);
	struct heap_walk *walk = pools->walk;

	for (uint64_t at = first; at + size <= POOL_WORDS; at += size) {
		const uint64_t *block = &pools->pool[at];
		uint64_t words = header_fields(*block) + 1;

		lost += words > size ? size * WORD : 0;
		if (!*block || words > size)
			heap_walk__empty(walk);
		else if (is_dead(pools, *block))
			heap_walk__garbage(walk, words * WORD);
		else
			heap_walk__count(walk, block_key(pools->heap, walk, block), words * WORD);
	}
	return lost;
}

static void walk_pools(struct pool_walk *pools, uint64_t address, unsigned int class)
{
	uint32_t size = (pools->heap->minor_version >= 2 ? sizes_5_2 : sizes_5_0)[class];
	struct heap_walk *walk = pools->walk;
	struct list_guard guard = { 0 };

	for (; heap_walk__visits(walk, &guard, address); address = pools->pool[0]) {
		uint64_t lost;

		if (!heap_walk__read(walk, address, pools->pool, sizeof(pools->pool)) ||
		    (uint32_t)pools->pool[3] != class) {
			heap_walk__lose(walk, sizeof(pools->pool));
			return;
		}
		lost = count_slots(pools, size);
		heap_walk__end_page(walk, address, sizeof(pools->pool) - lost, size * WORD);
		if (lost)
			heap_walk__lose(walk, lost);
	}
}

/* The runtime counts the two words before the header as the block's. */
static void walk_large(struct pool_walk *pools, uint64_t address)
{
	struct heap_walk *walk = pools->walk;
	struct list_guard guard = { 0 };
	struct large_block large;

	for (; heap_walk__visits(walk, &guard, address); address = large.next) {
		uint64_t bytes;

		if (!heap_walk__read(walk, address, &large, sizeof(large))) {
			heap_walk__lose(walk, sizeof(large));
			return;
		}
		bytes = offsetof(struct large_block, block) +
			(header_fields(large.block[0]) + 1) * WORD;
		if (is_dead(pools, large.block[0]))
			heap_walk__large_garbage(walk, bytes);
		else
			heap_walk__count_large(walk, block_key(pools->heap, walk, large.block),
					       address, bytes);
	}
}

static void walk_lists(struct pool_walk *pools, uint64_t (*lists)[SIZE_CLASSES], size_t count,
		       const struct heap_stats *stats)
{
	for (size_t list = 0; list < count; list++) {
		for (unsigned int class = 0; class < SIZE_CLASSES; class ++)
			walk_pools(pools, lists[list][class], class);
	}
	pools->stated_words += (double)stats->pool_live_words + (double)stats->large_words;
}

static void walk_domain(struct pool_walk *pools, uint64_t domain)
{
	struct heap_walk *walk = pools->walk;
	uint64_t state = heap_walk__word(walk, domain + DOMAIN_STATE);
	uint64_t address = heap_walk__word(walk, state + pools->heap->shared_heap);
	struct domain_heap own;

	if (!heap_walk__read(walk, address, &own, sizeof(own)) || own.owner != state) {
		heap_walk__lose(walk, 0);
		return;
	}
	walk_lists(pools, own.pools, ARRAY_SIZE(own.pools), &own.stats);
	walk_large(pools, own.large[0]);
	walk_large(pools, own.large[1]);
}

static void walk_domains(struct pool_walk *pools)
{
	const struct ocaml_heap *heap = pools->heap;
	struct heap_walk *walk = pools->walk;
	uint32_t count = (uint32_t)heap_walk__word(walk, heap->domains);
	uint64_t array = heap->domains + WORD;

	if (!count)
		heap_walk__put_off(walk, "the runtime has not started yet");
	if (count > MAX_DOMAINS)
		heap_walk__fail(walk, "it claims more domains than there can be");
	if (heap->domains_are_apart)
		array = heap_walk__word(walk, array);
	for (uint32_t i = 0; i < count && walk->status == WALK_GOES_ON; i++)
		walk_domain(pools, heap_walk__word(walk, array + i * WORD));
}

void ocaml5_walk_heap(struct ocaml_heap *heap, struct heap_walk *walk)
{
	struct {
		uint64_t marked, unmarked, garbage;
	} colours;
	struct orphan_heap orphans;
	struct pool_walk *pools;

	if (!heap_walk__read(walk, heap->colours, &colours, sizeof(colours)) ||
	    !heap_walk__read(walk, heap->orphans, &orphans, sizeof(orphans))) {
		heap_walk__fail(walk, "the runtime's variables cannot be read");
		return;
	}
	pools = xcalloc(1, sizeof(*pools));
	pools->heap = heap;
	pools->walk = walk;
	/* Marking has ended at the hold point, and the colours are about to turn. */
	pools->dead_colours[0] = colours.garbage;
	pools->dead_colours[1] = walk->arguments ? colours.unmarked : colours.garbage;
	walk_domains(pools);
	walk_lists(pools, orphans.pools, ARRAY_SIZE(orphans.pools), &orphans.stats);
	walk_large(pools, orphans.large);
	heap_walk__expect(
		walk, pools->stated_words * WORD - (double)walk->census->totals.garbage_bytes, 0);
	free(pools);
}
