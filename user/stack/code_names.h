/* Names for ranges of addresses, where a later one overrides the earlier ones that it overlaps. */
#pragma once

#include <stdint.h>

#include "util/hashmap.h"
#include "util/vec.h"

#define CODE_NAMES_MAX_SIZE (UINT64_C(1) << 32)

/* All zeroes is an empty one. */
struct code_names {
	VEC(struct code_name) entries; /* oldest first */
	VEC(struct code_link) links;
	VEC(char) text;
	struct hashmap newest; /* link of each stretch of addresses, counted from 1 */
	bool has_lost_entries;
};

/*
 * The name took effect at `by_ns` or at any time before. A range that is empty, wraps round, or is
 * larger than CODE_NAMES_MAX_SIZE is ignored.
 */
void code_names__add(struct code_names *names, uint64_t start, uint64_t size, const char *name,
		     size_t length, uint64_t by_ns);
/* NULL if it had no name at that time, or may have had another. Valid until the next change. */
const char *code_names__find(const struct code_names *names, uint64_t address, uint64_t time_ns);
size_t code_names__memory(const struct code_names *names);
/* What is left still gives the right names, since nothing that overrides it is dropped. */
void code_names__drop_older_half(struct code_names *names);
void code_names__clear(struct code_names *names);
