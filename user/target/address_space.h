/* The executable mappings of one program run, each with the time from which it holds. */
#pragma once

#include <stdint.h>

#include "target/mapped_code.h"
#include "util/vec.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset; /* in the file */
	uint64_t since_ns;
	struct elf_file *file; /* NULL for generated code, and for a file that could not be read */

	/* The address space fills these in. */
	uint64_t order; /* of arrival, which decides between mappings of the same time */
	uint64_t reach; /* the highest end of this one and of those before it */
};

typedef VEC(struct mapping) mapping_list;

/* All zeroes is an empty one. */
struct address_space {
	/* Files, and generated code that covers one. By start; those of different times overlap. */
	mapping_list mappings;
	size_t file_count;
	/*
	 * Where all other generated code has been, at any time. A JIT makes any number of mappings,
	 * so neighbours are joined, and past a limit also across the smallest gaps.
	 */
	mapping_list generated;
	uint64_t arrivals;
	uint64_t version;   /* rises with each change; 0 before the first */
	uint64_t latest_ns; /* of the mappings that pruning has yet to take into account; or 0 */
};

/* Takes a reference of its own to the file. False once there are too many files to keep. */
bool address_space__add(struct address_space *space, const struct mapping *mapping);
/* Adds the files that the process has mapped now. -EACCES if some of them may not be read. */
int address_space__read(struct address_space *space, const struct process *process,
			struct elf_cache *files);
/* What was mapped at the address at that time, or NULL. */
const struct mapping *address_space__find(const struct address_space *space, uint64_t address,
					  uint64_t time_ns);
/* Forgets the mappings that had been wholly replaced by that time. */
void address_space__prune(struct address_space *space, uint64_t time_ns);
/* Asks about each mapping's file. The code of one that is unusable is then as if generated. */
void address_space__drop_files(struct address_space *space,
			       bool (*is_unusable)(void *context, const struct elf_file *file),
			       void *context);
/* For a fork, or for another thread. `copy` must be empty. */
void address_space__copy(struct address_space *copy, const struct address_space *space);
size_t address_space__memory(const struct address_space *space);
void address_space__clear(struct address_space *space);

/*
 * What the process adds to the addresses of the mapping's file, which it must have. False for a
 * mapping from the middle of its code: a JIT may map that a second time, anywhere.
 */
bool mapping__bias(const struct mapping *mapping, uint64_t *bias);
