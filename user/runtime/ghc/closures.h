/* Tells GHC's closures apart, and gives each the key that it is counted under. */
#pragma once

#include "runtime/ghc/pinned.h"
#include "target/elf_file.h"
#include "walk/walk.h"

#define GHC_INFO_CACHE_BITS 14
#define GHC_KEY_TYPE_SHIFT 56
/* The most words at a closure's start that its size depends on. */
#define GHC_HEAD_WORDS 11

/* What is counted besides closures. These go on from enum ghc_closure_type. */
enum ghc_other_type {
	GHC_SLOP = 128,
	GHC_PINNED_BLOCK,
	GHC_PINNED_DEAD,
	GHC_SHRUNK_PART,
	GHC_PINNED_ARRAY,
	GHC_COMPACT_REGION,
	GHC_COMPACT_EXTENSION,
	GHC_TYPE_COUNT,
};

/* The sizes that no info table gives, and that differ between runtimes. */
struct ghc_sizes {
	uint32_t thread_words; /* unless its state takes a second word */
	uint32_t transaction_chunk_words;
};

struct ghc_closures {
	struct heap_walk *walk;
	struct ghc_sizes sizes;
	struct ghc_pinned pinned;
	struct ghc_info {
		uint64_t address;
		uint64_t key;			  /* 0 if it is no closure's */
		uint64_t words;			  /* 0 if each closure has its own size */
		uint32_t first_pointer, pointers; /* in words; of a closure of that size */
	} infos[1 << GHC_INFO_CACHE_BITS];
};

/* The detail is a constructor's, function's or thunk's info pointer, or an array's size class. */
static inline uint64_t ghc_key(unsigned int type, uint64_t detail)
{
	return (uint64_t)type << GHC_KEY_TYPE_SHIFT | detail;
}

static inline unsigned int ghc_key_type(uint64_t key)
{
	return (unsigned int)(key >> GHC_KEY_TYPE_SHIFT);
}

static inline uint64_t ghc_key_detail(uint64_t key)
{
	return key & ((UINT64_C(1) << GHC_KEY_TYPE_SHIFT) - 1);
}

uint64_t ghc_sized_key(unsigned int type, uint64_t bytes);

/*
 * Counts the closures of one block, for the page in hand, and marks the pinned arrays that they
 * point to. GHC_HEAD_WORDS past the end must be readable. Returns how many words made sense.
 */
uint64_t ghc_closures__count(struct ghc_closures *closures, uint64_t address, const uint64_t *words,
			     uint64_t count);
/* The bytes of the marked arrays among the words of a pinned block. */
uint64_t ghc_closures__marked_bytes(struct ghc_closures *closures,
				    const struct ghc_pinned_block *block, const uint64_t *words,
				    uint64_t count);

/* A closure that has blocks to itself. */
struct ghc_large {
	uint64_t key;		       /* 0 if there is none */
	uint64_t bytes;		       /* fewer than it was given, if it has shrunk */
	struct address_range pointers; /* where it may have any */
};

struct ghc_large ghc_closures__large(struct ghc_closures *closures, uint64_t address,
				     uint64_t bytes);
