/*
 * GHC's reader. Haskell code allocates by moving a pointer, and returns to the scheduler when its
 * capability's nursery is used up. The code that does so stands for all since the last such hit.
 * Large objects are not in the nursery, and each is seen by itself.
 */
#pragma once

#include "gctrace/runtime/ghc.h"
#include "maps.h"

#define GHC_MAX_MARKS 4096
#define GHC_MAX_NURSERY_BLOCKS (1ULL << 28)
/* In nurseries: a capability that allocates this much without using one up is sampled by time. */
#define GHC_LONG_STRETCH 2
/* After this long without a hit, the probes may have been off. */
#define GHC_LONG_SILENCE_NS 1000000000

struct ghc_capability_key {
	__u64 run;
	__u64 capability;
};

/* One thread at a time holds a capability. */
struct ghc_marks {
	__u64 attributed; /* bytes, by the capability's counter */
	__u64 nursery;	  /* the largest seen, since pinned objects take blocks out of it */
	__u64 seen_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, GHC_MAX_MARKS);
	__type(key, struct ghc_capability_key);
	__type(value, struct ghc_marks);
} ghc_capabilities SEC(".maps");

static __always_inline __u32 ghc_type_at(__u64 object)
{
	return (__u32)read_word(read_word(object) + GHC_INFO_TYPE);
}

static __always_inline __u64 ghc_chunk_end(__u64 chunk)
{
	return chunk + GHC_STACK_FRAMES + (read_word(chunk + GHC_STACK_SIZE) & ~0U) * GHC_WORD;
}

static __always_inline __u64 ghc_running_chunk(__u64 capability)
{
	__u64 chunk = read_word(read_word(capability + GHC_CAP_CURRENT_TSO) + GHC_TSO_STACK);

	return ghc_type_at(chunk) == GHC_STACK ? chunk : 0;
}

/* The collection that follows will move the closure, so its code is looked up now. */
static __always_inline __u64 ghc_waiting_code(const struct ghc_state *state, __u64 sp)
{
	if (read_word(sp) == state->enter_frame)
		return read_word(GHC_UNTAG(read_word(sp + GHC_WORD)));
	if (ghc_type_at(sp) == GHC_RET_FUN)
		return read_word(GHC_UNTAG(read_word(sp + GHC_RET_FUN_FUN)));
	return 0;
}

/* Global, as are the next, so that it is verified once. */
__noinline int ghc_find_stack(struct reading *reading, const struct ghc_state *state)
{
	__u64 chunk, sp;

	if (!reading || !state)
		return 0;
	chunk = reading->found.tags[GHC_TAG_CHUNK];
	sp = reading->registers[GHC_REG_SP];
	for (int i = 0; chunk && i < MAX_RUNTIME_STACKS; i++) {
		__u64 end = ghc_chunk_end(chunk), last = end - GHC_UNDERFLOW_SIZE;

		reading->found.stacks[i] = (struct memory_range){ chunk, end - 1 };
		chunk = ghc_type_at(last) == GHC_UNDERFLOW_FRAME
				? read_word(last + GHC_UNDERFLOW_NEXT)
				: 0;
	}
	if (reading->found.flags & FOUND_WHOLE_STACK) {
		reading->found.stacks[0].start = sp;
		reading->found.tags[GHC_TAG_CODE] = ghc_waiting_code(state, sp);
	}
	return 0;
}

/* NULL if the capability makes no sense. `total` is its count of bytes. */
static __always_inline struct ghc_marks *ghc_marks_of(const struct reading *reading,
						      const struct ghc_state *state,
						      __u64 capability, __u64 total)
{
	__u64 blocks = read_word(read_word(capability + GHC_CAP_NURSERY) + GHC_NURSERY_BLOCK_COUNT);
	struct ghc_capability_key key = { state->run, capability };
	struct ghc_marks *marks = bpf_map_lookup_elem(&ghc_capabilities, &key);
	struct ghc_marks first = { 0 };

	if (!blocks || blocks > GHC_MAX_NURSERY_BLOCKS)
		return NULL;
	if (!marks) {
		bpf_map_update_elem(&ghc_capabilities, &key, &first, BPF_NOEXIST);
		marks = bpf_map_lookup_elem(&ghc_capabilities, &key);
		if (!marks)
			return NULL;
	}
	if (marks->nursery < blocks * GHC_BLOCK_SIZE)
		marks->nursery = blocks * GHC_BLOCK_SIZE;
	/* What was allocated while nobody watched is not this hit's to answer for. */
	if (reading->in_burst || (reading->time_ns - marks->seen_ns > GHC_LONG_SILENCE_NS &&
				  total > marks->attributed + marks->nursery * GHC_LONG_STRETCH))
		marks->attributed = total - marks->nursery;
	marks->seen_ns = reading->time_ns;
	return marks;
}

static __always_inline __u64 ghc_total(const struct ghc_state *state, __u64 capability)
{
	return read_word(capability + state->counters.total_allocated) * GHC_WORD;
}

__noinline int ghc_refill(struct reading *reading, const struct ghc_state *state)
{
	__u64 capability, chunk, reason, total, block;
	struct findings *found;
	struct ghc_marks *marks;
	__s64 stretch;
	bool is_due;

	if (!reading || !state)
		return 0;
	found = &reading->found;
	found->flags = FOUND_NOTHING;
	capability = reading->registers[GHC_REG_BASE] - GHC_CAP_REGISTERS;
	reason = read_word(capability + GHC_CAP_RET);
	if (reason == GHC_STACK_OVERFLOW)
		return 0;
	chunk = ghc_running_chunk(capability);
	total = ghc_total(state, capability);
	marks = ghc_marks_of(reading, state, capability, total);
	if (!marks || (reason != GHC_HEAP_OVERFLOW && reason != GHC_THREAD_YIELDING) ||
	    reading->registers[GHC_REG_SP] - chunk >= ghc_chunk_end(chunk) - chunk) {
		found->flags |= FOUND_NONSENSE;
		return 0;
	}
	stretch = (__s64)(total - marks->attributed);
	block = read_word(capability + GHC_CAP_CURRENT_NURSERY);
	/*
	 * Interrupts come by time, not by bytes, but are all that a capability meets if others or
	 * large objects always start the collection first.
	 */
	is_due = reason == GHC_HEAP_OVERFLOW ? !read_word(block + GHC_BLOCK_LINK)
					     : stretch >= (__s64)marks->nursery * GHC_LONG_STRETCH;
	if (!is_due || stretch <= 0)
		return 0;
	marks->attributed = total;
	found->flags = FOUND_WHOLE_STACK;
	found->weight = (__u64)stretch;
	/* A primitive has yet to say what it wants. */
	found->size = read_word(capability + GHC_CAP_HP_ALLOC);
	found->tags[GHC_TAG_CAPABILITY] = capability;
	found->tags[GHC_TAG_CHUNK] = chunk;
	return 0;
}

__noinline int ghc_large(struct reading *reading, const struct ghc_state *state)
{
	struct findings *found;
	struct ghc_marks *marks;
	__u64 capability, words;

	if (!reading || !state)
		return 0;
	found = &reading->found;
	capability = reading->registers[DWARF_RDI];
	words = reading->registers[DWARF_RSI];
	marks = ghc_marks_of(reading, state, capability, ghc_total(state, capability));
	if (!marks || words < GHC_LARGE_WORDS) {
		found->flags = FOUND_NOTHING | FOUND_NONSENSE;
		return 0;
	}
	found->size = found->weight = words >> 60 ? ~0ULL : words * GHC_WORD;
	marks->attributed += words * GHC_WORD;
	found->tags[GHC_TAG_CAPABILITY] = capability;
	found->tags[GHC_TAG_CHUNK] = ghc_running_chunk(capability);
	return 0;
}

/* Whether the array has this capability under its number, and starts with number 0. */
__noinline int ghc_is_table(__u64 table, __u64 capability)
{
	__u64 number = (__u32)read_word(capability + GHC_CAP_NUMBER);
	__u64 first = read_word(table);

	return read_word(table + number * GHC_WORD) == capability && first &&
	       !(__u32)read_word(first + GHC_CAP_NUMBER);
}

static __always_inline __u64 ghc_find_table(const struct ghc_state *state, __u64 capability)
{
	for (int i = 0; i < GHC_TABLE_CANDIDATES; i++) {
		__u64 table = state->counters.table_candidates[i];

		for (int step = 0; table && step < GHC_TABLE_INDIRECTIONS; step++) {
			if (ghc_is_table(table, capability))
				return table;
			table = read_word(table);
		}
	}
	return 0;
}

/* 0 past the last one, which is told by what all capabilities have in common. */
__noinline int ghc_add_capability(struct reading *reading, const struct ghc_state *state,
				  __u64 table, __u64 number)
{
	__u64 capability = read_word(table + number * GHC_WORD);

	if (!reading || !state || (__u32)read_word(capability + GHC_CAP_NUMBER) != number ||
	    read_word(capability + GHC_CAP_EAGER_BLACKHOLE) !=
		    read_word(reading->operands[0] + GHC_CAP_EAGER_BLACKHOLE))
		return 0;
	reading->found.allocated += ghc_total(state, capability);
	return 1;
}

/* User space reads the same counters, but comes too late for a program's last moments. */
__noinline int ghc_catch_up(struct reading *reading, struct ghc_state *state)
{
	__u64 total;

	if (!reading || !state)
		return 0;
	if (!state->table || !ghc_is_table(state->table, reading->operands[0]))
		state->table = ghc_find_table(state, reading->operands[0]);
	if (!state->table)
		return 0;
#pragma clang loop unroll(disable)
	for (__u64 i = 0; i < GHC_MAX_CAPABILITIES; i++) {
		if (!ghc_add_capability(reading, state, state->table, i))
			break;
	}
	total = reading->found.allocated;
	reading->found.allocated = total > state->reported ? total - state->reported : 0;
	reading->found.flags |= FOUND_ALLOCATED;
	state->reported += reading->found.allocated;
	return 0;
}

/* The generations are an array, and only the oldest promotes to itself. */
static __always_inline void ghc_end(struct reading *reading)
{
	__u64 block = read_word(reading->operands[0] + GHC_CAP_CURRENT_NURSERY);
	__u64 youngest = read_word(block + GHC_BLOCK_GENERATION);
	__u64 stride = read_word(youngest + GHC_GENERATION_TO) - youngest;
	__u32 number = (__u32)reading->operands[3];
	__u64 collected = youngest + number * stride;
	__u64 to = read_word(collected + GHC_GENERATION_TO);
	struct findings *found = &reading->found;

	if (!youngest || (__u32)read_word(collected + GHC_GENERATION_NUMBER) != number ||
	    (to != collected && to != collected + stride)) {
		found->flags = FOUND_NONSENSE;
		return;
	}
	found->flags = FOUND_KIND | FOUND_LIVE | FOUND_COPIED;
	found->kind = to == collected ? GHC_MAJOR : GHC_MINOR;
	found->live = reading->operands[1] * GHC_WORD;
	found->copied = reading->operands[2] * GHC_WORD;
}

__noinline int ghc_read(struct reading *reading, struct ghc_state *state)
{
	if (!reading || !state)
		return 0;
	switch (reading->point) {
	case GHC_REFILL:
		return ghc_refill(reading, state);
	case GHC_LARGE:
		return ghc_large(reading, state);
	case GHC_END:
		ghc_end(reading);
		return ghc_catch_up(reading, state);
	default:
		return ghc_find_stack(reading, state);
	}
}
