/* Turns a thread's registers and a copy of its stack into a named stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gctrace/frame_notes.h"
#include "gctrace/reading.h"
#include "stack/language.h"
#include "stack/named_stack.h"
#include "stack/perf_map.h"
#include "target/address_space.h"

/* A deeper stack keeps its leaf end. Inlined frames count. */
#define STACK_MAX_DEPTH 1024
/* Code outside any file. */
#define UNKNOWN_FRAME_NAME "[unknown]"

/* A copy of a stretch of the target's memory. */
struct memory_copy {
	uint64_t address;
	uint64_t size;
	const uint8_t *bytes;
};

struct snapshot {
	uint64_t time_ns;
	/* REG_IP is the instruction that is about to run, at any place in its function. */
	const uint64_t *registers;
	/* The thread's stack, and those of a runtime that keeps its own. A size may be 0. */
	struct memory_copy memory[1 + MAX_RUNTIME_STACKS];

	const struct frame_notes *notes; /* or NULL */

	struct perf_map_user jit; /* with no process, no perf map is read */

	const struct language *language; /* of the process; or NULL */
	void *context;			 /* for its hooks */
	/* Where that runtime's reader took the sample, or 0; and what it found. */
	uint32_t probe_id;
	const void *details; /* a struct of the runtime's own */
	bool is_own_block;   /* a sample of that runtime's heap */
	bool is_pause;
	uint64_t block_size;
	bool in_wrapper; /* of the frames in the leaf's file, only the outermost is of interest */
};

/* False if the word is in none of the copies. */
bool snapshot__load(const struct snapshot *snapshot, uint64_t address, uint64_t *value);

struct stack_resolver;

/*
 * Nothing but its diagnostics goes into the profile. It, the files that it has seen and the stacks
 * that it has made may be freed in any order.
 */
struct stack_resolver *stack_resolver__new(struct profile *profile);
void stack_resolver__free(struct stack_resolver *resolver);

/* The caller frees the stack. */
struct named_stack *stack_resolver__resolve(struct stack_resolver *resolver,
					    const struct address_space *space,
					    const struct snapshot *snapshot);
