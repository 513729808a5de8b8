/* Names, files and lines of the code that Julia has compiled since it started. */
#pragma once

#include "runtime/runtime.h"
#include "util/hashmap.h"

struct julia_jit {
	const struct language_target *target;
	uint64_t registry;	 /* of the pointer DebugRegistry; 0 until it is found */
	struct sandbox *sandbox; /* NULL until it is needed */
	struct hashmap frames;	 /* by instruction: Julia never frees or moves code */
	uint64_t frames_size;
};

/* Adds nothing if the address is not known. */
void julia_jit__name(struct julia_jit *jit, uint64_t ip, struct frame_sink *sink);
void julia_jit__clear(struct julia_jit *jit);
