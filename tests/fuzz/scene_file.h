/*
 * A scene is what gctrace saw of one of the workloads: its mappings, some samples or a census, and
 * all memory that was read for them. Its file is a row of records, each followed by `size` bytes.
 */
#pragma once

#include "stack/stack.h"

#define SCENE_PAGE 4096

enum record_type {
	RECORD_RUNTIME, /* its name; the mappings follow, and replace any earlier ones */
	RECORD_MAPPING, /* start, end and offset; the path, or an empty one */
	RECORD_MEMORY,	/* the address; bytes within one page */
	RECORD_SAMPLE,	/* a struct scene_sample, and then the bytes of each of its copies */
	RECORD_CENSUS,	/* the arguments at the hold point, if there was one */
};

struct record {
	uint64_t type;
	uint64_t size;
	uint64_t numbers[3];
};

struct scene_sample {
	struct snapshot snapshot; /* its pointers mean nothing, but for whether they are NULL */
	uint64_t registers[REGISTER_COUNT];
	struct sample_details details;
	struct frame_notes notes;
};
