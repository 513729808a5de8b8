#include "util/search.h"

#include <stdint.h>
#include <string.h>

#include "util/alloc.h"

#define DIGIT_BITS 11
#define DIGIT_MASK ((1u << DIGIT_BITS) - 1)

static uint64_t key_at(const char *bytes)
{
	uint64_t key;

	memcpy(&key, bytes, sizeof(key));
	return key;
}

void radix_sort(void *items, size_t count, size_t item_size, size_t key_offset)
{
	size_t size = count * item_size;
	char *spare = xmalloc(size);
	char *from = items, *to = spare;
	uint64_t varying = 0;

	for (size_t at = 0; at < size; at += item_size)
		varying |= key_at(from + at + key_offset) ^ key_at(from + key_offset);
	for (unsigned int shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		size_t starts[DIGIT_MASK + 2] = { 0 };
		char *sorted = to;

		for (size_t at = 0; at < size; at += item_size)
			starts[(key_at(from + at + key_offset) >> shift & DIGIT_MASK) + 1] +=
				item_size;
		for (size_t digit = 1; digit <= DIGIT_MASK; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t at = 0; at < size; at += item_size) {
			size_t *start =
				&starts[key_at(from + at + key_offset) >> shift & DIGIT_MASK];

			memcpy(to + *start, from + at, item_size);
			*start += item_size;
		}
		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, size);
	free(spare);
}
