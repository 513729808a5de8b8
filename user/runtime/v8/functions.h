/* The frames of JavaScript functions: their names, their files, and the lines where they start. */
#pragma once

#include "runtime/v8/memory.h"
#include "stack/noted_frames.h"
#include "util/hashmap.h"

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
	char name[NOTED_TEXT_SIZE];
	char file[NOTED_TEXT_SIZE];
	uint32_t line; /* or 0 */
};

/* For a label that has the name and file as V8 has them: adds the line, and makes them readable. */
void v8_functions__complete(struct v8_functions *functions, uint64_t shared, uint64_t identity,
			    struct v8_label *label);
/* The whole label, from the process. False unless that is a SharedFunctionInfo. */
bool v8_functions__label(struct v8_functions *functions, struct recoder *recoder, uint64_t shared,
			 struct v8_label *label);
void v8_functions__clear(struct v8_functions *functions);
