/*
 * Which small pinned arrays are reachable. One that is keeps its whole block, and GHC counts all of
 * that as live. But a major collection leaves only live closures elsewhere, so the arrays that
 * those point to are the ones.
 */
#pragma once

#include "runtime/ghc/heap_layout.h"
#include "util/hashmap.h"
#include "util/vec.h"

#define GHC_BLOCK_WORDS (GHC_BLOCK_SIZE / GHC_WORD)
#define GHC_PINNED_FILTER_BITS (1 << 20)

struct ghc_pinned_block {
	uint64_t marks[GHC_BLOCK_WORDS / 64]; /* a bit for each word that is pointed to */
};

/* All zeroes is an empty set. */
struct ghc_pinned {
	VEC(struct ghc_pinned_block) blocks;
	struct hashmap index_of_start; /* plus 1 */
	/* By block number, modulo its size. Every pointer in the heap is tested against it. */
	uint64_t filter[GHC_PINNED_FILTER_BITS / 64];
};

void ghc_pinned__add(struct ghc_pinned *pinned, uint64_t start);
/* NULL unless a pinned block starts there. */
struct ghc_pinned_block *ghc_pinned__find(const struct ghc_pinned *pinned, uint64_t start);
void ghc_pinned__clear(struct ghc_pinned *pinned);
void ghc_pinned__mark_one(struct ghc_pinned *pinned, uint64_t pointer);

/* Words that are no pointers may be among them. */
static inline void ghc_pinned__mark(struct ghc_pinned *pinned, const uint64_t *words,
				    uint64_t count)
{
	for (uint64_t i = 0; i < count; i++) {
		uint64_t bit = words[i] / GHC_BLOCK_SIZE % GHC_PINNED_FILTER_BITS;

		if (pinned->filter[bit / 64] >> bit % 64 & 1)
			ghc_pinned__mark_one(pinned, words[i]);
	}
}

static inline bool ghc_pinned_block__is_marked(const struct ghc_pinned_block *block, uint64_t word)
{
	return block->marks[word / 64] >> word % 64 & 1;
}
