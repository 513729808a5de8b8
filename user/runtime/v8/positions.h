/*
 * Which inlining a call in optimized code belongs to. -1 is the outermost function, or "not known".
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies, of which nothing is trusted. */
struct v8_positions {
	const uint8_t *table;
	size_t table_size;
	bool has_flag_bits;
	const uint8_t *code; /* needed only for a slow path */
	size_t code_size;
};

/* SourcePosition, in src/codegen/source-position.h */
static inline int v8_inlining_of(uint64_t position)
{
	return (int)(position >> 31 & 0xffff) - 1;
}

/* Both take the offset of the return address. */
int v8_positions__of_call(const struct v8_positions *positions, uint32_t offset);
/* For a call that the compiler may have made up, as for an allocation that does not fit. */
int v8_positions__of_slow_path(const struct v8_positions *positions, uint32_t offset);
