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
		return (struct ghc_info){ address, own, 1 + payload };
	case GHC_THUNK ... GHC_THUNK_0_2:
		return (struct ghc_info){ address, own, 2 + payload };
	case GHC_THUNK_SELECTOR:
		return (struct ghc_info){ address, shared, 3 };
	case GHC_IND:
	case GHC_BLOCKING_QUEUE ... GHC_TVAR:
	case GHC_MUT_VAR_CLEAN ... GHC_MUT_PRIM:
		return (struct ghc_info){ address, shared, 1 + payload };
	case GHC_TREC_CHUNK:
		return (struct ghc_info){ address, shared,
					  closures->sizes.transaction_chunk_words };
	case GHC_BCO ... GHC_AP_STACK:
	case GHC_ARR_WORDS ... GHC_MUT_ARR_PTRS_FROZEN_CLEAN:
	case GHC_TSO:
	case GHC_STACK:
	case GHC_SMALL_MUT_ARR_PTRS_CLEAN ... GHC_SMALL_MUT_ARR_PTRS_FROZEN_CLEAN:
	case GHC_CONTINUATION:
		return (struct ghc_info){ address, shared, 0 };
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

uint64_t ghc_closures__count(struct ghc_closures *closures, const uint64_t *words, uint64_t count)
{
	uint64_t at = 0, key = 0;

	while (at < count) {
		const struct ghc_info *info = info_at(closures, words[at]);
		uint64_t size = info->words;

		if (size) {
			key = info->key;
		} else if (info->key) {
			unsigned int type = ghc_key_type(info->key);

			size = own_words(closures, type, words + at);
			key = own_key(type, size * GHC_WORD);
		} else {
			size = slop_words(closures, words + at, count - at, key);
			key = ghc_key(GHC_SLOP, 0);
		}
		if (!size || size > count - at)
			break;
		heap_walk__count(closures->walk, key, size * GHC_WORD);
		at += size;
	}
	return at;
}

uint64_t ghc_closures__large_key(struct ghc_closures *closures, uint64_t address, uint64_t bytes)
{
	const struct ghc_info *info = info_at(closures, heap_walk__word(closures->walk, address));

	return info->words || !info->key ? info->key : own_key(ghc_key_type(info->key), bytes);
}
