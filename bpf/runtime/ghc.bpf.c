/*
 * GHC's reader. Haskell code allocates by moving a pointer, and returns to the scheduler when its
 * capability's nursery is used up. The code that does so stands for all since the last such hit.
 * A primitive returns there sooner, and stands only for its own part: see ghc_primitive_bytes().
 * Large objects are not in the nursery, and each is seen by itself.
 */
#include "gctrace/runtime/ghc.h"
#include "reader.h"

#define GHC_MAX_MARKS 4096
#define GHC_MAX_NURSERY_BLOCKS (1ULL << 28)
/* In nurseries: a capability that allocates this much without using one up is sampled by time. */
#define GHC_LONG_STRETCH 2
/* After this long without a hit, the probes may have been off. */
#define GHC_LONG_SILENCE_NS 1000000000
/* In nurseries: the most that a primitive's hit stands for, and that such hits may run ahead. */
#define GHC_MAX_ADVANCE 32

struct ghc_key {
	__u64 run;
	__u64 address;
};

/* One thread at a time holds a capability. */
struct ghc_marks {
	__u64 attributed; /* bytes, by the capability's counter */
	__u64 nursery;	  /* the largest seen, since pinned objects take blocks out of it */
	__u64 seen_ns;
	__u64 advance; /* what primitives' hits have stood for beyond their stretches */
};

/* With +RTS -n, a capability goes through several. */
struct ghc_nursery {
	__u64 spare;	  /* bytes after its first block, as a collection leaves it */
	__u64 last_block; /* as it was last used up; collections add and remove at the other end */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, GHC_MAX_MARKS);
	__type(key, struct ghc_key);
	__type(value, struct ghc_marks);
} ghc_capabilities SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, GHC_MAX_MARKS);
	__type(key, struct ghc_key);
	__type(value, struct ghc_nursery);
} ghc_nurseries SEC(".maps");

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

static __always_inline __u64 ghc_nursery_blocks(__u64 capability)
{
	return read_word(read_word(capability + GHC_CAP_NURSERY) + GHC_NURSERY_BLOCK_COUNT);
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
	chunk = DETAILS(ghc, reading)->chunk;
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
		DETAILS(ghc, reading)->code = ghc_waiting_code(state, sp);
	}
	return 0;
}

static __always_inline struct ghc_nursery *ghc_nursery_of(const struct ghc_state *state,
							  __u64 capability)
{
	struct ghc_key key = { state->run, read_word(capability + GHC_CAP_NURSERY) };
	struct ghc_nursery *nursery = bpf_map_lookup_elem(&ghc_nurseries, &key);
	struct ghc_nursery first = { 0 };

	if (nursery)
		return nursery;
	bpf_map_update_elem(&ghc_nurseries, &key, &first, BPF_NOEXIST);
	return bpf_map_lookup_elem(&ghc_nurseries, &key);
}

/* At both ends of a collection too, since those are seen between bursts. */
__noinline int ghc_note_nursery(const struct ghc_state *state, __u64 capability, int is_fresh)
{
	__u64 block = read_word(capability + GHC_CAP_CURRENT_NURSERY);
	struct ghc_nursery *nursery = state ? ghc_nursery_of(state, capability) : NULL;

	if (!nursery)
		return 0;
	if (is_fresh)
		nursery->spare = (ghc_nursery_blocks(capability) - 1) * GHC_BLOCK_SIZE;
	else if (!read_word(block + GHC_BLOCK_LINK))
		nursery->last_block = block;
	return 0;
}

/* NULL if the capability makes no sense. `total` is its count of bytes. */
static __always_inline struct ghc_marks *ghc_marks_of(const struct reading *reading,
						      const struct ghc_state *state,
						      __u64 capability, __u64 total)
{
	__u64 blocks = ghc_nursery_blocks(capability);
	struct ghc_key key = { state->run, capability };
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

/* With its header, and at most a block. 0 if the frame is that of another primitive. */
static __always_inline __u64 ghc_waiting_byte_array(const struct ghc_state *state, __u64 sp)
{
	__u64 back = read_word(sp), primitive = read_word(sp + GHC_WAITING_PRIMITIVE);
	__u64 bytes = read_word(sp + GHC_WAITING_BYTES);

	for (int i = 0; i < GHC_BYTE_ARRAY_PRIMITIVES; i++) {
		const struct memory_range *code = &state->byte_array_primitives[i];

		if ((!code->start || primitive != code->start) &&
		    back - code->start >= code->end - code->start)
			continue;
		if (bytes >= GHC_LARGE_WORDS * GHC_WORD)
			return GHC_BLOCK_SIZE;
		return GHC_BYTE_ARRAY_HEADER + (bytes + GHC_WORD - 1) / GHC_WORD * GHC_WORD;
	}
	return 0;
}

/*
 * A primitive gives up as soon as the nursery has no spare block, so its call is the first after
 * any one block was taken, whoever took it. Returns the bytes that it stands for, for each block
 * of the nursery: its size, over the odds that a block is taken just before such a call.
 *
 * If Haskell code has moved to a new block since the last call, those odds are 1. If not, that
 * call must have taken the block, as one does in so many as fit into it.
 */
static __always_inline __u64 ghc_primitive_bytes(const struct ghc_state *state, __u64 capability,
						 __u64 sp, __u64 last_block)
{
	__u64 start = read_word(last_block + GHC_BLOCK_START);
	__u64 previous = read_word(last_block + GHC_BLOCK_FREE) - start;
	bool is_pinned = read_word(last_block + GHC_BLOCK_FLAGS) & GHC_BLOCK_IS_PINNED;
	__u64 size = ghc_waiting_byte_array(state, sp);

	/* A large one is counted when it is made. */
	if (!start || size >= GHC_LARGE_WORDS * GHC_WORD)
		return 0;
	if (last_block == read_word(capability + GHC_CAP_CURRENT_NURSERY))
		return size;
	if (!is_pinned && last_block != read_word(capability + GHC_CAP_CURRENT_ALLOC))
		return 0;
	/* Newer runtimes give up an empty block of the nursery for each pinned one. */
	if (!previous)
		previous = size;
	/*
	 * A pinned array may be padded. Primitives that do not show their size are taken to be like
	 * the last of them.
	 */
	if (is_pinned ? size && previous - size <= GHC_PINNED_ALIGNMENT
		      : !size && ghc_type_at(start) != GHC_ARR_WORDS)
		size = previous;
	return previous ? size * (GHC_BLOCK_SIZE / previous) : 0;
}

/*
 * The rest of the stretch is mostly of Haskell code that ran between primitives, which no hit
 * ever shows. The hit is drawn to stand for the one or the other.
 */
__noinline int ghc_weigh_primitive(struct reading *reading, const struct ghc_state *state,
				   struct ghc_marks *marks, __u64 capability)
{
	struct ghc_nursery *nursery = state ? ghc_nursery_of(state, capability) : NULL;
	__u64 stretch, room, own, most, repaid;
	struct found_values *found;

	if (!reading || !marks || !nursery)
		return 0;
	found = &reading->found;
	stretch = found->weight;
	most = stretch * GHC_MAX_ADVANCE;
	/* Arrays may leave up to half of each block unused. */
	room = nursery->spare > stretch && nursery->spare / 2 <= stretch ? nursery->spare : stretch;
	own = room / GHC_BLOCK_SIZE *
	      ghc_primitive_bytes(state, capability, reading->registers[GHC_REG_SP],
				  nursery->last_block);
	if (own >= stretch) {
		found->weight = own < most ? own : most;
		marks->advance += found->weight - stretch;
		marks->advance = marks->advance < most ? marks->advance : most;
	} else if (stretch * (__u16)bpf_get_prandom_u32() >> 16 >= own) {
		repaid = marks->advance < stretch ? marks->advance : stretch;
		marks->advance -= repaid;
		found->weight -= repaid;
		found->flags |= found->weight ? FOUND_NO_STACK : FOUND_NOTHING;
		DETAILS(ghc, reading)->chunk = 0;
	}
	return 0;
}

__noinline int ghc_refill(struct reading *reading, const struct ghc_state *state)
{
	__u64 capability, chunk, reason, total, block;
	struct found_values *found;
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
	found->size = read_word(capability + GHC_CAP_HP_ALLOC);
	DETAILS(ghc, reading)->capability = capability;
	DETAILS(ghc, reading)->chunk = chunk;
	/* A primitive asks for none of the current block. */
	if (reason == GHC_HEAP_OVERFLOW && !found->size)
		ghc_weigh_primitive(reading, state, marks, capability);
	return ghc_note_nursery(state, capability, false);
}

__noinline int ghc_large(struct reading *reading, const struct ghc_state *state)
{
	struct found_values *found;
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
	DETAILS(ghc, reading)->capability = capability;
	DETAILS(ghc, reading)->chunk = ghc_running_chunk(capability);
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
	struct found_values *found = &reading->found;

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
	switch (reading->probe_id) {
	case GHC_REFILL:
		return ghc_refill(reading, state);
	case GHC_LARGE:
		return ghc_large(reading, state);
	case GHC_START:
		return ghc_note_nursery(state, reading->operands[0], false);
	case GHC_END:
		ghc_end(reading);
		ghc_note_nursery(state, reading->operands[0], true);
		return ghc_catch_up(reading, state);
	default:
		return ghc_find_stack(reading, state);
	}
}

#define READER ghc
#include "handler.h"
