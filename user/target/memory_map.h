/* All of a process's mappings at one moment, whether or not they hold code. */
#pragma once

#include "target/mapped_code.h"

struct region {
	struct mapped_code place;
	bool is_executable;
	bool is_writable;
	bool is_shared;
};

struct memory_map {
	VEC(struct region) regions; /* by address */
	char *text;		    /* which their paths point into */
};

/* False if the process has ended, or has too many. The map must be cleared either way. */
bool memory_map__read(struct memory_map *map, const struct process *process);
void memory_map__clear(struct memory_map *map);
/* NULL if nothing is mapped there. */
const struct region *memory_map__find(const struct memory_map *map, uint64_t address);
