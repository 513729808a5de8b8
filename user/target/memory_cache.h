/*
 * Naming a frame takes a dozen small reads that lie close together, and a system call for each
 * would be most of gctrace's work. For a sample, any copy that was made after it is good enough.
 */
#pragma once

#include "target/process.h"

struct memory_cache {
	const struct process *process;
	/* Copies that were made after this may be used. While it is 0, none are made or used. */
	uint64_t since_ns;
	struct memory_line *lines;
};

/* All of it or nothing. */
bool memory_cache__read(struct memory_cache *memory, uint64_t address, void *buffer, size_t size);
void memory_cache__clear(struct memory_cache *memory);
