/* Steps through DWARF's encodings. After a failure, every number is 0 and the cursor is at its end.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* libdw reads no further than this into one number. */
#define MAX_LEB128_SIZE 10

struct dwarf_cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool has_failed;
};

static inline uint64_t dwarf_cursor__fail(struct dwarf_cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->has_failed = true;
	return 0;
}

static inline bool dwarf_cursor__skip(struct dwarf_cursor *cursor, uint64_t size)
{
	if (size > (uint64_t)(cursor->end - cursor->at))
		return dwarf_cursor__fail(cursor);
	cursor->at += size;
	return true;
}

/* `size` is at most 8. */
static inline uint64_t dwarf_cursor__fixed(struct dwarf_cursor *cursor, size_t size)
{
	uint64_t value = 0;

	if (dwarf_cursor__skip(cursor, size))
		memcpy(&value, cursor->at - size, size);
	return value;
}

/* Steps over the length that a unit starts with, whose form tells the size of its offsets. */
static inline size_t dwarf_cursor__offset_size(struct dwarf_cursor *cursor)
{
	return dwarf_cursor__fixed(cursor, 4) == UINT32_MAX && dwarf_cursor__skip(cursor, 8) ? 8
											     : 4;
}

/* It also steps over a signed one. */
static inline uint64_t dwarf_cursor__leb128(struct dwarf_cursor *cursor)
{
	uint64_t value = 0;

	for (int i = 0; i < MAX_LEB128_SIZE && cursor->at < cursor->end; i++) {
		value |= (uint64_t)(*cursor->at & 0x7f) << 7 * i;
		if (!(*cursor->at++ & 0x80))
			return value;
	}
	return dwarf_cursor__fail(cursor);
}
