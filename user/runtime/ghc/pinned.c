#include "runtime/ghc/pinned.h"

void ghc_pinned__add(struct ghc_pinned *pinned, uint64_t start)
{
	struct hashmap_entry *entry = hashmap__insert(&pinned->index_of_start, start);
	uint64_t bit = start / GHC_BLOCK_SIZE % GHC_PINNED_FILTER_BITS;

	if (entry->value)
		return;
	vec_push(&pinned->blocks, (struct ghc_pinned_block){ 0 });
	entry->value = pinned->blocks.count;
	pinned->filter[bit / 64] |= UINT64_C(1) << bit % 64;
}

struct ghc_pinned_block *ghc_pinned__find(const struct ghc_pinned *pinned, uint64_t start)
{
	const struct hashmap_entry *entry = hashmap__find(&pinned->index_of_start, start);

	return entry ? &pinned->blocks.items[entry->value - 1] : NULL;
}

void ghc_pinned__mark_one(struct ghc_pinned *pinned, uint64_t pointer)
{
	uint64_t offset = pointer % GHC_BLOCK_SIZE, word = offset / GHC_WORD;
	struct ghc_pinned_block *block = ghc_pinned__find(pinned, pointer - offset);

	if (block)
		block->marks[word / 64] |= UINT64_C(1) << word % 64;
}

void ghc_pinned__clear(struct ghc_pinned *pinned)
{
	vec_free(&pinned->blocks);
	hashmap__clear(&pinned->index_of_start);
}
