/*
 * CPython's reader. Without USDT probes, a collection's generation and yield are the change in the
 * collector's own statistics: its arguments and result differ between versions and compilers.
 */
#include "runtime/cpython_frames.h"

struct cpython_kept {
	__u64 generation;
	__u64 interpreter;
	__u64 unreachable;
	__u64 called_back_ns;
	__u64 collections[CPYTHON_GENERATIONS];
};

static __always_inline __u64 cpython_find_counts(const struct cpython_layout *layout,
						 __u64 interpreter, __u64 generation)
{
	__u64 stats = interpreter + layout->interpreter.gc_stats;
	__u64 young = layout->young_stats * CPYTHON_RING_ENTRY_SIZE;
	__u64 old = layout->old_stats * CPYTHON_RING_ENTRY_SIZE;
	__u64 ring, newest;

	if (!young)
		return stats + generation * sizeof(struct cpython_gc_counts);
	ring = read_word(stats);
	if (generation)
		ring += young + (generation - 1) * old + generation * sizeof(__u64);
	newest = (__u8)read_word(ring + (generation ? old : young));
	return ring + newest * CPYTHON_RING_ENTRY_SIZE + CPYTHON_RING_ENTRY_COUNTS;
}

/* Leaves the counts' growth in `found`. Returns how many collections there have been. */
static __always_inline __u64 cpython_take_counts(struct reading *reading,
						 const struct cpython_layout *layout)
{
	struct cpython_kept *kept = KEPT(cpython, reading);
	__u64 collections = 0, unreachable = 0;

	for (int generation = 0; generation < CPYTHON_GENERATIONS; generation++) {
		struct cpython_gc_counts counts;
		__u64 *before = &kept->collections[generation];

		if (!load_user(&counts, cpython_find_counts(layout, kept->interpreter, generation)))
			return ~0ULL;
		collections += counts.collections - *before;
		reading->found.kind += generation * (counts.collections - *before);
		unreachable += counts.collected + counts.uncollectable;
		if (reading->probe_id == CPYTHON_COLLECTING)
			*before = counts.collections;
	}
	reading->found.collected = unreachable - kept->unreachable;
	if (reading->probe_id == CPYTHON_COLLECTING)
		kept->unreachable = unreachable;
	return collections;
}

/* 0 if there are several, and the compiler has done away with the argument that tells which. */
static __always_inline __u64 cpython_find_interpreter(const struct reading *reading,
						      const struct cpython_state *state)
{
	const struct cpython_layout *layout = &state->layout;
	__u64 thread = reading->operands[0], first;

	if (read_word(thread + layout->thread.thread_id) == reading->thread_pointer)
		return read_word(thread + layout->thread.interp);
	first = read_word(state->runtime + layout->interpreters_head);
	return read_word(first + layout->interpreter.next) ? 0 : first;
}

static __always_inline void cpython_collection(struct reading *reading,
					       const struct cpython_state *state)
{
	const struct cpython_layout *layout = &state->layout;
	struct found_values *found = &reading->found;
	__u64 collections;

	if (reading->probe_id == CPYTHON_COLLECTING) {
		__u64 interpreter = cpython_find_interpreter(reading, state);

		/* A finalizer has asked for a collection, or has let another thread ask. */
		if (layout->interpreter.gc_collecting &&
		    (__u32)read_word(interpreter + layout->interpreter.gc_collecting)) {
			found->flags |= FOUND_NOTHING;
			return;
		}
		KEPT(cpython, reading)->interpreter = interpreter;
		KEPT(cpython, reading)->called_back_ns = 0;
	}
	collections = cpython_take_counts(reading, layout);
	if (!collections && reading->probe_id == CPYTHON_CALLING_BACK)
		found->flags |= FOUND_NOTHING; /* not counted yet, so it is left to the return */
	else if (collections == 1)
		found->flags |= FOUND_KIND | FOUND_COLLECTED;
	else
		found->kind = collections ? CPYTHON_COLLECTION : NO_PAUSE;
	if (KEPT(cpython, reading)->called_back_ns) {
		found->length_ns = reading->time_ns - KEPT(cpython, reading)->called_back_ns;
		found->flags |= FOUND_LENGTH;
	}
}

__noinline int cpython_read(struct reading *reading, struct cpython_state *state)
{
	struct found_values *found;

	if (!reading || !state)
		return 0;
	found = &reading->found;
	if (reading->probe_id == CPYTHON_GC_START) {
		KEPT(cpython, reading)->generation = reading->operands[0];
	} else if (reading->probe_id == CPYTHON_GC_DONE) {
		found->kind = KEPT(cpython, reading)->generation;
		found->collected = reading->operands[0];
		found->flags |=
			FOUND_COLLECTED | (found->kind < CPYTHON_GENERATIONS ? FOUND_KIND : 0);
	} else if (reading->probe_id == CPYTHON_CALLED_BACK) {
		if (!KEPT(cpython, reading)->called_back_ns)
			KEPT(cpython, reading)->called_back_ns = reading->time_ns;
	} else if (state->runtime && reading->probe_id == PROBE_ID_STACKS) {
		found->frames = reading->thread_pointer;
		found->flags |= FOUND_SHORT_STACK;
	} else if (state->runtime) {
		cpython_collection(reading, state);
	}
	return 0;
}

#define READER cpython
#include "handler.h"
