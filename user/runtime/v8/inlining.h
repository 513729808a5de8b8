/* The functions that the optimizing compilers have inlined into a frame. */
#pragma once

#include "runtime/v8/build.h"
#include "runtime/v8/functions.h"
#include "stack/language.h"

#define V8_MAX_INLINED 32

typedef VEC(struct named_frame) v8_frames;

/* All zeroes but for the first two is an empty one. */
struct v8_inlining {
	struct v8_functions *functions;
	struct v8_code_layout layout;
	struct hashmap calls; /* to their v8_frames, or NULL for none */
	size_t bytes;
	struct sandbox *sandbox; /* that decodes the code; NULL until it is needed */
};

struct v8_call {
	uint64_t ip; /* that it returns to */
	uint64_t shared;
	uint64_t identity;
	bool is_innermost; /* so what it calls is not JavaScript */
	struct recoder *recoder;
};

/* Innermost first; NULL if none are known. */
const v8_frames *v8_inlining__find(struct v8_inlining *inlining, const struct v8_call *call);
void v8_inlining__clear(struct v8_inlining *inlining);
