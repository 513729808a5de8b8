/*
 * OCaml's reader. Compiled code allocates by moving a pointer, and enters the runtime only when
 * that passes a trigger, twice a nursery. The block that does so stands for all since the last such
 * hit.
 */
#include "gctrace/runtime/ocaml.h"
#include "reader.h"

#define OCAML_WORD 8
#define OCAML_MAX_COMBINED 128
#define OCAML_MAX_NURSERY (1ULL << 40)
#define OCAML_MAX_DOMAINS 2048
/* In nurseries. A longer stretch with no hit was not watched, or tells nothing of this block. */
#define OCAML_MAX_STRETCH 4

#define OCAML_PHASE_IDLE 3	 /* runtime/caml/major_gc.h, 4.13 and 4.14 */
#define OCAML_UNIQUE_ID 16	 /* from shared_heap, in caml_domain_state, 5.0 to 5.3 */
#define OCAML_INTERNED_BLOCKS 16 /* struct caml_intern_state, in runtime/intern.c, 5.0 to 5.3 */

/* struct stack_info and struct stack_handler, in runtime/caml/fiber.h, 5.0 to 5.3 */
#define FIBER_SP 0
#define FIBER_HANDLER 16
#define FIBER_PARENT 24
#define FIBER_TRAILER 64
/* A [@@noalloc] call does not save the stack pointer, so frames may lie below the saved one. */
#define FIBER_SLACK 1024

struct ocaml_kept {
	__u64 domain;
	__u64 major;  /* plus 1, during a minor collection */
	__u64 direct; /* plus 1, while unmarshalling */
	__u64 burst;  /* in which that began */
};

struct ocaml_domain_key {
	__u64 run;
	__u64 domain;
	__u64 unique_id; /* a new domain takes over the state of one that has ended */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, OCAML_MAX_DOMAINS);
	__type(key, struct ocaml_domain_key);
	__type(value, struct ocaml_marks);
} ocaml_domains SEC(".maps");

/* In bytes. */
struct ocaml_counters {
	__u64 nursery;
	__u64 minor;
	__u64 collected; /* the part of that which minor collections have been through */
	__u64 promoted;
	__u64 major;  /* with what was promoted */
	__u64 stride; /* from one trigger to the next */
	bool is_due;  /* the trigger has been passed */
};

static __always_inline __u64 ocaml_domain(struct reading *reading, const struct ocaml_state *state)
{
	__u64 base = state->allocated_words ? 0 : reading->thread_pointer;
	__u64 domain = read_word(base + state->domain_state);

	/* A thread gives up its domain for a blocking call. */
	if (domain)
		KEPT(ocaml, reading)->domain = domain;
	return KEPT(ocaml, reading)->domain;
}

/* OCaml 4 counts in doubles. */
static __always_inline __u64 ocaml_stat(const struct ocaml_state *state, __u64 domain, int index)
{
	__u64 bits = read_word(domain + state->layout.stats + index * OCAML_WORD);
	__u64 exponent = (bits >> 52) - 1023;
	__u64 whole = exponent < 64 ? (bits << 11 | 1ULL << 63) >> (63 - exponent) : 0;

	return (state->allocated_words ? whole : bits) * OCAML_WORD;
}

/* Returns whether they make sense. Global, as are the next, so that it is verified once. */
__noinline int ocaml_count(const struct ocaml_state *state, __u64 domain,
			   struct ocaml_counters *counters)
{
	__u64 start, end, pointer, trigger, recent;

	if (!state || !counters)
		return false;
	pointer = read_word(domain + OCAML_YOUNG_PTR);
	start = read_word(domain + state->layout.young_start);
	end = read_word(domain + state->layout.young_end);
	trigger = read_word(domain + state->layout.young_trigger);
	recent = read_word(state->allocated_words ?: domain + state->layout.allocated_words);
	counters->nursery = end - start;
	/* 5.0 has none at the nursery's half. */
	counters->stride =
		counters->nursery >> (state->layout.young_trigger != state->layout.young_start);
	counters->collected = ocaml_stat(state, domain, OCAML_STAT_MINOR);
	counters->minor = counters->collected + end - pointer;
	counters->promoted = ocaml_stat(state, domain, OCAML_STAT_PROMOTED);
	counters->major = ocaml_stat(state, domain, OCAML_STAT_MAJOR) + recent * OCAML_WORD;
	counters->is_due = pointer < trigger;
	return start && end - start < OCAML_MAX_NURSERY && trigger - start <= end - start &&
	       end - pointer <= end - start + OCAML_MAX_YOUNG_WORDS * OCAML_WORD &&
	       counters->promoted <= counters->major;
}

/* The way into a parent is by the stack pointer in its header, at the far end of its stack. */
__noinline int ocaml_find_fibers(struct reading *reading, __u64 fiber)
{
	for (int i = 0; reading && fiber && i < MAX_RUNTIME_STACKS; i += 2) {
		__u64 handler = read_word(fiber + FIBER_HANDLER);
		__u64 start = read_word(fiber + FIBER_SP) - FIBER_SLACK;

		if (i && start > fiber)
			reading->found.stacks[i] =
				(struct memory_range){ fiber, fiber + OCAML_WORD };
		reading->found.stacks[i + 1].start = start > fiber ? start : fiber;
		reading->found.stacks[i + 1].end = handler + FIBER_TRAILER;
		fiber = read_word(handler + FIBER_PARENT);
	}
	return 0;
}

/* One of the blocks that are allocated together, in proportion to its size. */
__noinline int ocaml_pick_block(struct reading *reading)
{
	__u64 words, lengths, place;

	if (!reading)
		return 0;
	words = reading->operands[0] + 1;
	lengths = reading->operands[3];
	place = bpf_get_prandom_u32() * words >> 32;
	reading->found.size = words * OCAML_WORD;
	DETAILS(ocaml, reading)->lengths = lengths;
#pragma clang loop unroll(disable)
	for (__u64 i = 0; lengths && i < OCAML_MAX_COMBINED; i++) {
		words = (read_word(lengths + i) & 0xff) + 2;
		if (place < words) {
			reading->found.size = words * OCAML_WORD;
			DETAILS(ocaml, reading)->block = i;
			break;
		}
		place -= words;
	}
	return 0;
}

/* Reports what the domain has allocated since it was last seen. */
static __always_inline struct ocaml_marks *ocaml_catch_up(struct reading *reading,
							  const struct ocaml_state *state,
							  const struct ocaml_domain_key *key,
							  const struct ocaml_counters *counters)
{
	__u64 total = counters->minor + counters->major - counters->promoted;
	struct ocaml_marks *marks = bpf_map_lookup_elem(&ocaml_domains, key);
	struct ocaml_marks first = { total, counters->minor };

	reading->found.flags |= FOUND_ALLOCATED;
	if (!marks) {
		/* A domain that began under our eyes counts from 0. */
		if (!counters->collected && (state->is_fresh || key->unique_id))
			first = (struct ocaml_marks){ 0 };
		if (!key->unique_id && state->at_attach.reported)
			first = state->at_attach;
		bpf_map_update_elem(&ocaml_domains, key, &first, BPF_NOEXIST);
		marks = bpf_map_lookup_elem(&ocaml_domains, key);
		if (!marks)
			return NULL;
	}
	/* A refill takes its block back for the time of the collection. */
	if (total > marks->reported) {
		reading->found.allocated = total - marks->reported;
		marks->reported = total;
	}
	return marks;
}

/* 0 for a hit that is no sample. */
static __always_inline __u64 ocaml_weigh(const struct reading *reading, struct ocaml_marks *marks,
					 const struct ocaml_counters *counters)
{
	__u64 stretch;

	if (!marks || counters->minor < marks->attributed)
		return 0;
	stretch = counters->minor - marks->attributed;
	/* Interrupts come by time, not by bytes, but are all that a slow domain ever meets. */
	if (!counters->is_due && (reading->in_burst || stretch < counters->nursery))
		return 0;
	marks->attributed = counters->minor;
	if (reading->in_burst || stretch > counters->nursery * OCAML_MAX_STRETCH)
		return counters->stride;
	return stretch;
}

static __always_inline void ocaml_find_caller(__u64 *callers, const struct ocaml_layout *layout,
					      __u64 domain)
{
	__u64 sp;

	if (layout->last_return_address) {
		callers[0] = read_word(domain + layout->last_return_address);
		return;
	}
	sp = read_word(read_word(domain + layout->current_stack) + FIBER_SP);
	callers[0] = read_word(sp);
	callers[1] = read_word(sp + OCAML_WORD);
}

static __always_inline void ocaml_end_minor(struct reading *reading, __u64 major)
{
	if (!KEPT(ocaml, reading)->major)
		return;
	reading->found.copied = major + 1 - KEPT(ocaml, reading)->major;
	reading->found.flags |= FOUND_COPIED;
	KEPT(ocaml, reading)->major = 0;
}

/* OCaml 5 unmarshals straight into the major heap, block by block, past every other probe point. */
static __always_inline void ocaml_unmarshal(struct reading *reading, __u64 direct)
{
	__u64 before = KEPT(ocaml, reading)->direct;

	KEPT(ocaml, reading)->direct = 0;
	if (reading->probe_id == OCAML_UNMARSHAL_BEGIN) {
		KEPT(ocaml, reading)->direct = direct + 1;
		KEPT(ocaml, reading)->burst = reading->in_burst;
	} else if (before && before <= direct && KEPT(ocaml, reading)->burst == reading->in_burst) {
		__u64 blocks = read_word(reading->operands[0] + OCAML_INTERNED_BLOCKS);

		reading->found.weight = direct + 1 - before;
		reading->found.size = reading->found.weight / (blocks ?: 1);
	}
}

/* The bytes of the major heap that are not free; 0 if they cannot be read. */
static __always_inline __u64 ocaml_in_use(const struct ocaml_state *state, __u64 domain)
{
	__u64 heap = read_word(domain + state->layout.shared_heap);
	__u64 words = domain + state->layout.stats + (__u64)OCAML_STAT_HEAP_WORDS * OCAML_WORD;

	if (state->free_words)
		return (read_word(words) - read_word(state->free_words)) * OCAML_WORD;
	if (read_word(heap + OCAML_HEAP_OWNER) != domain)
		return 0;
	return (read_word(heap + OCAML_HEAP_POOLED_WORDS) +
		read_word(heap + OCAML_HEAP_LARGE_WORDS)) *
	       OCAML_WORD;
}

/*
 * A major cycle keeps what was reachable as it began, and all that was allocated since. So once it
 * is swept, what is in use less what was allocated is exactly what was live. OCaml 5 sweeps during
 * the next cycle.
 */
__noinline int ocaml_find_live(struct reading *reading, struct ocaml_state *state, __u64 domain,
			       __u64 major)
{
	struct ocaml_history *history;
	__u64 cycles, began_at, live;

	if (!reading || !state)
		return 0;
	history = &state->history;
	cycles = read_word(state->cycles
				   ?: domain + state->layout.stats +
					      (__u64)OCAML_STAT_CYCLES * OCAML_WORD);
	if (reading->probe_id == OCAML_MAJOR_END && cycles == history->cycles + 1) {
		began_at = state->phase ? history->began_at[0] : history->began_at[1];
		live = ocaml_in_use(state, domain) - (major + 1 - began_at);
		if (began_at && (__s64)live > 0) {
			reading->found.live = live;
			reading->found.flags |= FOUND_LIVE;
		}
		history->began_at[1] = history->began_at[0];
		history->began_at[0] = major + 1;
	} else if (cycles != history->cycles) {
		history->began_at[0] = history->began_at[1] = 0;
	}
	history->cycles = cycles;
	if (state->phase && (__u32)read_word(state->phase) == OCAML_PHASE_IDLE)
		history->began_at[0] = major + 1;
	return 0;
}

__noinline int ocaml_read(struct reading *reading, struct ocaml_state *state)
{
	struct ocaml_counters counters = { 0 };
	struct ocaml_domain_key key;
	struct ocaml_marks *marks;
	struct found_values *found;

	if (!reading || !state || !state->run)
		return 0;
	found = &reading->found;
	key = (struct ocaml_domain_key){ state->run, ocaml_domain(reading, state), 0 };
	if (reading->probe_id == PROBE_ID_STACKS) {
		if (state->layout.current_stack)
			ocaml_find_fibers(reading,
					  read_word(key.domain + state->layout.current_stack));
		return 0;
	}
	if (state->layout.shared_heap)
		key.unique_id =
			(__u32)read_word(key.domain + state->layout.shared_heap + OCAML_UNIQUE_ID);
	/* Each domain has its own part of the heap, and the sum of them is never at hand. */
	if (state->history.domain != key.domain)
		state->history = (struct ocaml_history){ .domain = key.domain };
	if (!ocaml_count(state, key.domain, &counters)) {
		found->flags |= FOUND_NONSENSE;
		if (reading->probe_id < OCAML_MINOR_BEGIN)
			found->flags |= FOUND_NOTHING;
		return 0;
	}
	/* Here OCaml 4 has yet to count what it promoted, so the total would be off. */
	if (reading->probe_id == OCAML_MINOR_END) {
		ocaml_end_minor(reading, counters.major);
		return 0;
	}
	marks = ocaml_catch_up(reading, state, &key, &counters);
	if (reading->probe_id == OCAML_EXIT)
		return 0;
	if (reading->probe_id == OCAML_MINOR_BEGIN) {
		KEPT(ocaml, reading)->major = counters.major + 1;
	} else if (reading->probe_id >= OCAML_MAJOR_BEGIN) {
		ocaml_find_live(reading, state, key.domain, counters.major);
	} else if (reading->probe_id == OCAML_DIRECT) {
		found->size = found->weight = (reading->operands[0] + 1) * OCAML_WORD;
	} else if (reading->probe_id != OCAML_REFILL) {
		ocaml_unmarshal(reading, counters.major - counters.promoted);
	} else {
		found->weight = ocaml_weigh(reading, marks, &counters);
		ocaml_find_caller(DETAILS(ocaml, reading)->callers, &state->layout, key.domain);
		ocaml_pick_block(reading);
	}
	if (reading->probe_id < OCAML_MINOR_BEGIN && !found->weight)
		found->flags |= FOUND_NOTHING;
	return 0;
}

#define READER ocaml
#include "handler.h"
