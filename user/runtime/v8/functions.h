/* The frames of JavaScript functions: their names, their files, and the lines where they start. */
#pragma once

#include "gctrace/frame_notes.h"
#include "runtime/v8/memory.h"
#include "util/hashmap.h"

/* As UTF-8, which takes two bytes for a letter of Latin-1. */
#define V8_TEXT_SIZE (2 * MAX_NOTED_TEXT + 8)

/* All zeroes but for `memory` is an empty one. */
struct v8_functions {
	struct v8_memory memory;
	struct hashmap lines;	/* by function */
	struct hashmap scripts; /* to their line tables */
	size_t table_bytes;
	uint64_t allowance; /* of source text that may be read */
	uint64_t allowance_ns;
};

struct v8_label {
	char name[V8_TEXT_SIZE];
	char file[V8_TEXT_SIZE];
	uint32_t line; /* or 0 */
};

/* From `size` bytes of Latin-1 or UTF-16, of which it takes at most MAX_NOTED_TEXT. */
void v8_decode_text(const uint8_t *bytes, size_t size, unsigned int width, bool is_cut,
		    char text[V8_TEXT_SIZE]);

/* For a label that has the name and file as V8 has them: adds the line, and makes them readable. */
void v8_functions__complete(struct v8_functions *functions, uint64_t shared, uint64_t identity,
			    struct v8_label *label);
/* The whole label, from the process. False unless that is a SharedFunctionInfo. */
bool v8_functions__label(struct v8_functions *functions, uint64_t shared, struct v8_label *label);
void v8_functions__clear(struct v8_functions *functions);
