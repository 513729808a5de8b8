/*
 * struct succ_index_table, in iseq.c: for each place in an instruction sequence, how many entries
 * of its insns_info start there or before. The first places have their answers written out; the
 * rest have a bit each, and counts for the blocks of bits before theirs.
 */
#pragma once

#include "gctrace/types.h"

#define RUBY_WRITTEN_RANKS 54
#define RUBY_RANKS_PER_WORD 9
#define RUBY_BLOCK_BITS 512
#define RUBY_BLOCK_WORDS 10

static inline __attribute__((always_inline)) __u64 ruby_find_rank(__u64 table, __u64 place,
								  __u64 (*load)(__u64 address))
{
	__u64 block, bit, word, rank;

	if (place < RUBY_WRITTEN_RANKS)
		return load(table + place / RUBY_RANKS_PER_WORD * 8) >>
			       (place % RUBY_RANKS_PER_WORD * 7) &
		       0x7f;
	place -= RUBY_WRITTEN_RANKS;
	block = table + (RUBY_WRITTEN_RANKS / RUBY_RANKS_PER_WORD +
			 place / RUBY_BLOCK_BITS * RUBY_BLOCK_WORDS) *
				8;
	bit = place % RUBY_BLOCK_BITS;
	word = bit / 64;
	rank = (__u32)load(block);
	if (word)
		rank += load(block + 8) >> ((word - 1) * 9) & 0x1ff;
	return rank + (__u64)__builtin_popcountll(load(block + 16 + word * 8) << (63 - bit % 64));
}
