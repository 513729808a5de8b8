/* Sizes are as closure_sizeW() has them, from the structs of Closures.h and TSO.h. */
#include "runtime/ghc/closures.h"

#define MAX_EXACT_BYTES 128
#define ADDRESS_BITS 47
/* The words that a message leaves behind when it is revoked, at most. */
#define MAX_STALE_WORDS 3
/* The index of StgTSO's capability, if its state takes two words. If not, `trec` is there. */
#define WIDE_THREAD_CAPABILITY 10

struct info_table {
	uint32_t pointers;
	uint32_t others;
	uint32_t type;
};

uint64_t ghc_sized_key(unsigned int type, uint64_t bytes)
{
	if (bytes > MAX_EXACT_BYTES)
		bytes = MAX(UINT64_C(1) << (63 - __builtin_clzll(bytes)), MAX_EXACT_BYTES + 1);
	return ghc_key(type, ghc_key_detail(bytes));
}

static bool is_in_heap(struct heap_walk *walk, uint64_t address)
{
	uint64_t block = address - address % GHC_BLOCK_SIZE;

	return heap_walk__word(walk, ghc_descriptor_of(address)) == block;
}

static struct ghc_info read_info(struct ghc_closures *closures, uint64_t address)
{
	struct ghc_info none = { .address = address };
	struct info_table table;
	uint64_t payload, own, shared;

	if (address >> ADDRESS_BITS || address != GHC_UNTAG(address) ||
	    is_in_heap(closures->walk, address) ||
	    !heap_walk__read(closures->walk, address + GHC_INFO_LAYOUT, &table, sizeof(table)))
		return none;
	payload = (uint64_t)table.pointers + table.others;
	own = ghc_key(table.type, address);
	shared = ghc_key(table.type, 0);
	switch (table.type) {
	case GHC_CONSTR ... GHC_FUN_0_2:
		return (struct ghc_info){ address, own, 1 + payload, 1, table.pointers };
	case GHC_THUNK ... GHC_THUNK_0_2:
		return (struct ghc_info){ address, own, 2 + payload, 2, table.pointers };
	case GHC_THUNK_SELECTOR:
		return (struct ghc_info){ address, shared, 3, 2, 1 };
	case GHC_IND:
	case GHC_BLOCKING_QUEUE ... GHC_TVAR:
	case GHC_MUT_VAR_CLEAN ... GHC_MUT_PRIM:
		/* Their tables leave out pointers that the collector treats specially. */
		return (struct ghc_info){ address, shared, 1 + payload, 1, (uint32_t)payload };
	case GHC_TREC_CHUNK:
		/* Its unused entries hold anything, and those in use point to no array. */
		return (struct ghc_info){ address, shared,
					  .words = closures->sizes.transaction_chunk_words };
	case GHC_BCO ... GHC_AP_STACK:
	case GHC_ARR_WORDS ... GHC_MUT_ARR_PTRS_FROZEN_CLEAN:
	case GHC_TSO:
	case GHC_STACK:
	case GHC_SMALL_MUT_ARR_PTRS_CLEAN ... GHC_SMALL_MUT_ARR_PTRS_FROZEN_CLEAN:
	case GHC_CONTINUATION:
		return (struct ghc_info){ .address = address, .key = shared };
	default:
		return none;
	}
}

static inline const struct ghc_info *info_at(struct ghc_closures *closures, uint64_t address)
{
	struct ghc_info *info = &closures->infos[address * UINT64_C(0x9e3779b97f4a7c15) >>
						 (64 - GHC_INFO_CACHE_BITS)];

	if (info->address != address)
		*info = read_info(closures, address);
	return info;
}

/* Too many for any block, where the sum would wrap. */
static uint64_t add_words(uint64_t head, uint64_t payload)
{
	return payload >> ADDRESS_BITS ? UINT64_MAX : head + payload;
}

/*
 * Newer runtimes widened `why_blocked`. The thread tells, so no list of patch releases is needed.
 */
static uint64_t thread_words(struct ghc_closures *closures, const uint64_t *thread)
{
	uint64_t capability = thread[WIDE_THREAD_CAPABILITY];
	uint64_t info = heap_walk__word(closures->walk, capability + GHC_CAP_EAGER_BLACKHOLE);
	bool is_wide = ghc_key_type(info_at(closures, info)->key) == GHC_BLACKHOLE;

	return (uint64_t)closures->sizes.thread_words + is_wide;
}

static uint64_t own_words(struct ghc_closures *closures, unsigned int type, const uint64_t *closure)
{
	switch (type) {
	case GHC_TSO:
		return thread_words(closures, closure);
	case GHC_BCO:
		return closure[4] >> 32 ?: UINT64_MAX;
	case GHC_AP:
		return 4 + (closure[2] >> 32);
	case GHC_PAP:
		return 3 + (closure[1] >> 32);
	case GHC_AP_STACK:
		return add_words(4, closure[2]);
	case GHC_ARR_WORDS:
		return add_words(2, closure[1] / GHC_WORD + !!(closure[1] % GHC_WORD));
	case GHC_MUT_ARR_PTRS_CLEAN ... GHC_MUT_ARR_PTRS_FROZEN_CLEAN:
		return add_words(3, closure[2]);
	case GHC_STACK:
		return 3 + (closure[1] & UINT32_MAX);
	case GHC_CONTINUATION:
		return add_words(4, closure[3]);
	default:
		return add_words(2, closure[1]);
	}
}

/* Of a closure with its own size: from which word on it may have pointers. */
static uint64_t first_pointer(unsigned int type, const uint64_t *closure, uint64_t address,
			      uint64_t words)
{
	/* What lies below a stack's top is stale. */
	if (type == GHC_STACK)
		return MIN((closure[2] - address) / GHC_WORD, words);
	return type == GHC_ARR_WORDS ? words : 1;
}

static uint64_t own_key(unsigned int type, uint64_t bytes)
{
	return type < GHC_ARR_WORDS || type == GHC_TSO ? ghc_key(type, 0)
						       : ghc_sized_key(type, bytes);
}

/*
 * Waking a deadlocked thread comes after the collection, and overwrites its place in a queue with a
 * smaller closure. Only a debugging runtime zeroes the rest.
 */
static bool may_have_shrunk(uint64_t key)
{
	return ghc_key_type(key) == GHC_IND || ghc_key_type(key) == GHC_PRIM;
}

static uint64_t slop_words(struct ghc_closures *closures, const uint64_t *words, uint64_t count,
			   uint64_t previous_key)
{
	uint64_t stale = may_have_shrunk(previous_key) ? MAX_STALE_WORDS : 0, at = 0;

	while (at < count && (!words[at] || (at < stale && !info_at(closures, words[at])->key)))
		at++;
	return at;
}

uint64_t ghc_closures__count(struct ghc_closures *closures, uint64_t address, const uint64_t *words,
			     uint64_t count)
{
	uint64_t at = 0, key = 0;

	while (at < count) {
		const struct ghc_info *info = info_at(closures, words[at]);
		uint64_t size = info->words, first = info->first_pointer, pointers = info->pointers;

		if (size) {
			key = info->key;
		} else if (info->key) {
			unsigned int type = ghc_key_type(info->key);

			size = own_words(closures, type, words + at);
			key = own_key(type, size * GHC_WORD);
			first = first_pointer(type, words + at, address + at * GHC_WORD, size);
			pointers = size - first;
		} else {
			size = slop_words(closures, words + at, count - at, key);
			key = ghc_key(GHC_SLOP, 0);
		}
		if (!size || size > count - at)
			break;
		heap_walk__count(closures->walk, key, size * GHC_WORD);
		ghc_pinned__mark(&closures->pinned, words + at + first, pointers);
		at += size;
	}
	return at;
}

uint64_t ghc_closures__marked_bytes(struct ghc_closures *closures,
				    const struct ghc_pinned_block *block, const uint64_t *words,
				    uint64_t count)
{
	uint64_t marked = 0;

	for (uint64_t at = 0; at < count;) {
		/* An Addr# on a stack marks a word within an array. */
		bool is_array = ghc_pinned_block__is_marked(block, at) &&
				ghc_key_type(info_at(closures, words[at])->key) == GHC_ARR_WORDS;
		uint64_t size =
			is_array ? MIN(own_words(closures, GHC_ARR_WORDS, words + at), count - at)
				 : 0;

		marked += size;
		at += size ?: 1;
	}
	return marked * GHC_WORD;
}

struct ghc_large ghc_closures__large(struct ghc_closures *closures, uint64_t address,
				     uint64_t bytes)
{
	struct ghc_large large = { .bytes = bytes };
	uint64_t head[GHC_HEAD_WORDS], words;
	struct ghc_info info;
	unsigned int type;

	if (!heap_walk__read(closures->walk, address, head, sizeof(head)))
		return large;
	info = *info_at(closures, head[0]);
	type = ghc_key_type(info.key);
	if (!info.key)
		return large;
	words = MIN(info.words ?: own_words(closures, type, head), bytes / GHC_WORD);
	large.bytes = words * GHC_WORD;
	large.key = info.words ? info.key : own_key(type, large.bytes);
	large.pointers =
		(struct address_range){ address + first_pointer(type, head, address, words) *
							  GHC_WORD,
					address + words * GHC_WORD };
	return large;
}
