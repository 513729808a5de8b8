/*
 * Finds an instruction's line in a code object's co_linetable, a byte at a time. The format is that
 * of 3.11 and later: each entry covers some code units, and only its first byte has the top bit
 * set.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#include <stdbool.h>
#endif

/* _PyCodeLocationInfoKind, in Include/cpython/code.h. Those before these stay on their line. */
enum cpython_location_kind {
	CPYTHON_ONE_LINE0 = 10,
	CPYTHON_NO_COLUMNS = 13,
	CPYTHON_LONG_LOCATION = 14,
	CPYTHON_NO_LOCATION = 15,
};

struct cpython_line_search {
	__s32 units_ahead; /* starts as the instruction's index, and is negative once it is covered
			    */
	__u32 line;	   /* starts as co_firstlineno */
	__u32 kind;	   /* of the entry; 0 once its line is known */
	__u32 varint;
	__u32 shift;
};

/* True once no more bytes are needed. */
static inline __attribute__((always_inline)) bool
cpython_line_search__feed(struct cpython_line_search *search, __u8 byte)
{
	if (byte & 0x80) {
		if (search->units_ahead < 0)
			return true;
		search->units_ahead -= (byte & 7) + 1;
		search->kind = byte >> 3 & 15;
		search->varint = search->shift = 0;
		if (search->kind > CPYTHON_ONE_LINE0 && search->kind < CPYTHON_NO_COLUMNS)
			search->line += search->kind - CPYTHON_ONE_LINE0;
	} else if (search->kind == CPYTHON_NO_COLUMNS || search->kind == CPYTHON_LONG_LOCATION) {
		search->varint |= (byte & 63U) << (search->shift & 31);
		search->shift += 6;
		if (byte & 64)
			return false;
		search->line += search->varint & 1 ? -(search->varint >> 1) : search->varint >> 1;
		search->kind = 0;
	}
	return false;
}

/* 0 if the instruction has none, or the bytes ended too soon. */
static inline __attribute__((always_inline)) __u32
cpython_line_search__result(const struct cpython_line_search *search)
{
	bool is_known = search->units_ahead < 0 && search->kind < CPYTHON_NO_COLUMNS;

	return is_known && (__s32)search->line > 0 ? search->line : 0;
}
