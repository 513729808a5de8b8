/* The addresses of the sampled blocks that are live. Lock-free, and all in static memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define BLOCK_FILTER_BITS 18

/* How many of the set's blocks share each place. */
extern uint8_t block_filter[1 << BLOCK_FILTER_BITS];

/* Neighbours in the heap are neighbours here, so this adds few cache lines to a program's own. */
static inline uint8_t *block_set__counter(const void *block)
{
	return &block_filter[(uint32_t)(uintptr_t)block / 16 % sizeof(block_filter)];
}

/* A plain load, which is an instruction less. Whoever was given the block sees its count. */
static inline bool block_set__may_hold(const void *block)
{
	return __builtin_expect(*block_set__counter(block), 0);
}

void block_set__add(const void *block);
/* True for each block that was added. Once the set has overflowed, for some others too. */
bool block_set__take(const void *block);
/* A block that is taken meanwhile may leave its counter stuck. */
void block_set__clear(void (*zero_pages)(void *start, size_t size));

#pragma GCC visibility pop
