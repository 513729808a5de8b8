/*
 * GHC's storage manager in memory: x86-64, GHC 8.10 to 9.12. The structs are those of
 * rts/include/rts/storage/ (includes/ before 9.4), unless a file is named.
 */
#pragma once

#include <stdint.h>

#include "gctrace/runtime/ghc_layout.h"

#define GHC_MEGABLOCK_SIZE (UINT64_C(1) << 20)

enum ghc_block_flag {
	GHC_BLOCK_EVACUATED = 1,
	GHC_BLOCK_LARGE = 2,
	GHC_BLOCK_PINNED = 4,
	GHC_BLOCK_SWEPT = 256,
	GHC_BLOCK_COMPACT = 512,
};

/* bdescr. It stands for a group of adjacent blocks, most often of one. */
struct ghc_descriptor {
	uint64_t start;
	uint64_t free;
	uint64_t link;
	uint64_t back;
	uint64_t generation;
	uint16_t generation_number, destination, node;
	uint16_t flags;
	uint32_t blocks;
	uint32_t padding[3];
};

/* A megablock starts with the descriptors of its blocks. */
static inline uint64_t ghc_descriptor_of(uint64_t address)
{
	uint64_t offset = address % GHC_MEGABLOCK_SIZE;

	return address - offset + offset / GHC_BLOCK_SIZE * sizeof(struct ghc_descriptor);
}

/* generation, as far as it is the same with and without -threaded */
struct ghc_generation {
	uint32_t number;
	uint64_t blocks, block_count, words;
	uint64_t large_objects, large_counts[3];
	uint64_t compact_objects;
	uint64_t other[6];
	uint64_t to; /* itself, in the oldest */
};

/* gen_workspace, in rts/sm/GCThread.h. A gc_thread ends with one for each generation. */
struct ghc_workspace {
	uint64_t generation;
	uint64_t thread;
	uint64_t todo_block;
	uint64_t other[7];
	uint64_t scavenged_list, scavenged_counts[2];
	uint64_t part_list, part_counts[2];
};

/* gc_thread */
#define GHC_THREAD_CAPABILITY 0

/* StgCompactNFDataBlock, at the start of each part of a compact region */
#define GHC_COMPACT_NEXT 16

/* The arguments of stat_endGC(), in rts/Stats.c */
enum {
	GHC_END_LIVE_WORDS = 2,
	GHC_END_GENERATION = 5,
};
