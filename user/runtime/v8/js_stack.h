/* Puts the functions that the reader noted in the places of their frames on the thread's stack. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/inlining.h"
#include "stack/stack.h"

struct v8_names {
	const struct language_target *target;
	struct memory_cache memory;
	struct v8_functions functions;
	struct v8_inlining inlining;
	struct hashmap collector_calls; /* whether each address is in the collector */
	uint16_t wasm_frame;
};

/* Returns whether it reached the root. */
bool v8_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder);
