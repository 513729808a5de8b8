/* Finds the frames of a virtual thread that are still frozen in the heap, for a sample to copy. */
#pragma once

#include "gctrace/runtime/jvm.h"
#include "reader.h"

#define JVM_WORD sizeof(__u64)
/* The return address and the frame pointer of a chunk's top frame lie below it. */
#define JVM_FRAME_LINK (2 * JVM_WORD)
/* One of four bits is set in a pointer of generational ZGC, and its address starts above that. */
#define JVM_COLOR_BITS_START 12

static __always_inline __u32 jvm_read_int(__u64 address)
{
	__u32 value;

	bpf_probe_read_user(&value, sizeof(value), (const void *)address);
	return value;
}

static __always_inline __u32 jvm_chunk_global(const struct jvm_state *state,
					      enum jvm_chunk_global global)
{
	return jvm_read_int(state->bias + state->chunk_globals[global]);
}

static __always_inline __u64 jvm_static_address(const struct jvm_state *state,
						enum jvm_chunk_global global)
{
	return read_word(state->bias + state->chunk_globals[global]);
}

/*
 * Thawing has brought these pointers up to date. A collector may have moved a chunk since, but the
 * old copy has the same frames until it is overwritten, and the walk then stops.
 */
static __always_inline __u64 jvm_reference_at(const struct jvm_state *state, __u64 address)
{
	__u64 value = read_word(address), color = value >> JVM_COLOR_BITS_START;

	if ((__u8)jvm_chunk_global(state, JVM_USES_NARROW_OOPS)) {
		value = jvm_read_int(address);
		if (!value)
			return 0;
		return read_word(jvm_static_address(state, JVM_NARROW_OOP_BASE)) +
		       (value << (jvm_read_int(jvm_static_address(state, JVM_NARROW_OOP_SHIFT)) &
				  63));
	}
	if (!state->chunk_globals[JVM_COLOR_SHIFT] || !jvm_chunk_global(state, JVM_COLOR_SHIFT))
		return value;
	return color >> (color & 1 ? 1 : color & 2 ? 2 : color & 4 ? 3 : 4);
}

struct jvm_chunk_search {
	__u64 link; /* where the reference to the next chunk is */
	__u64 count;
};

/* False once there are no more to be had. Global, so that it is verified once. */
__noinline int jvm_add_chunk(struct reading *reading, const struct jvm_state *state,
			     struct jvm_chunk_search *search)
{
	__u64 chunk, count, sp, bottom, start;

	if (!reading || !state || !search)
		return false;
	count = search->count;
	if (count > JVM_MAX_CHUNKS)
		return false;
	chunk = jvm_reference_at(state, search->link);
	if (!chunk)
		reading->registers[JVM_CHUNK_REGISTERS + count] = JVM_NO_MORE_CHUNKS;
	/* Or the test becomes one of equality, from which older verifiers learn no bound. */
	barrier_var(count);
	if (!chunk || count >= JVM_MAX_CHUNKS)
		return false;
	sp = jvm_read_int(chunk + jvm_chunk_global(state, JVM_CHUNK_SP));
	bottom = jvm_read_int(chunk + jvm_chunk_global(state, JVM_CHUNK_SIZE));
	if (!bottom || sp > bottom)
		return false;
	if (state->chunk_globals[JVM_CHUNK_BOTTOM])
		bottom = jvm_read_int(chunk + jvm_chunk_global(state, JVM_CHUNK_BOTTOM));
	else
		bottom -= jvm_read_int(chunk + jvm_chunk_global(state, JVM_CHUNK_ARGUMENTS));
	search->link = chunk + jvm_chunk_global(state, JVM_CHUNK_PARENT);
	if (sp >= bottom)
		return true;
	start = chunk + jvm_chunk_global(state, JVM_CHUNK_STACK) + sp * JVM_WORD;
	bottom = bottom - sp < JVM_MAX_CHUNK_WORDS ? bottom - sp : JVM_MAX_CHUNK_WORDS;
	reading->registers[JVM_CHUNK_REGISTERS + count] = start << JVM_CHUNK_LENGTH_BITS | bottom;
	reading->found.stacks[1 + count] =
		(struct memory_range){ start - JVM_FRAME_LINK, start + bottom * JVM_WORD - 1 };
	search->count++;
	return true;
}

/* Returns where the virtual thread's part of the carrier's stack ends; or 0 on any other thread. */
static __always_inline __u64 jvm_find_chunks(struct reading *reading, const struct jvm_state *state,
					     __u64 thread)
{
	__u64 entry = state->thread_entry ? read_word(thread + state->thread_entry) : 0;
	struct jvm_chunk_search search = { 0 };

	for (int i = 0; i <= JVM_MAX_CHUNKS; i++)
		reading->registers[JVM_CHUNK_REGISTERS + i] = JVM_UNKNOWN_CHUNK;
	if (!entry)
		return 0;
	search.link = read_word(entry + state->entry_continuation) +
		      jvm_chunk_global(state, JVM_CHUNK_TAIL);
	/* Some may be empty. */
#pragma clang loop unroll(disable)
	for (int i = 0; i < 2 * JVM_MAX_CHUNKS && jvm_add_chunk(reading, state, &search); i++)
		;
	return entry;
}
