/* What one build of V8 says about itself: its version, and how its objects are laid out. */
#pragma once

#include "gctrace/runtime/v8.h"
#include "target/elf_file.h"

#define V8_RELEASE(major, minor) ((major)*100 + (minor))
#define V8_OLDEST V8_RELEASE(10, 2)
#define V8_NEWEST V8_RELEASE(14, 6)

/* How to get from an address in optimized code to the functions that were inlined there. */
struct v8_code_layout {
	uint16_t holder_type; /* of the object that the instructions lie in; 0 if it is not known */
	uint16_t holder_code; /* its pointer to the Code, or 0 if it is that itself */
	uint16_t code_type;
	uint16_t code_start; /* or 0 if the instructions follow at `header_size` */
	uint16_t header_size;
	uint16_t code_size;
	uint16_t code_deopt_data;
	uint16_t code_positions;
	/* Indexes in DeoptimizationData. */
	uint16_t literals;
	uint16_t shared;
	uint16_t inlinings;
	bool has_flag_bits; /* in the position table's offsets, in place of a sign */
};

struct v8_build {
	uint32_t release;
	struct v8_state state;
	struct v8_code_layout code;
	uint16_t wasm_frame; /* StackFrame::WASM */
};

/* False if the file holds no V8. What cannot be found out is left as 0. */
bool v8_build__read(struct v8_build *build, struct elf_file *file, char *version, size_t size);
