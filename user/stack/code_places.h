/* What the code at an address is called, and which lines it came from, as a parser has answered. */
#pragma once

#include "stack/source_map.h"

#define MAX_CODE_PLACES_SIZE (4 * MAX_INLINE_DEPTH * ((size_t)MAX_MESSAGE_TEXT + 1))

struct code_places {
	/* At least one, from the innermost inlined function out to the one that was called. */
	size_t count;
	struct source_place places[MAX_INLINE_DEPTH];
	const char *demangled[MAX_INLINE_DEPTH]; /* NULL for a function with no name */
	uint64_t function_start;		 /* if the outermost has no name; or 0 */

	/* Why something is missing, or 0. */
	int symbols_error;
	int dwarf_error;
	int split_error;

	struct message answer; /* holds the texts */
};

void code_places__find(struct code_places *found, struct elf_file *file, uint64_t address);
void code_places__clear(struct code_places *found);

/* For other sources of places. In a parser: all but `demangled` and `answer`. */
void code_places__put(const struct code_places *found, struct message *answer);
/* Takes over the answer, whatever is in it. */
void code_places__take(struct code_places *found, struct message answer);
