/*
 * Chooses the blocks to sample, and fires the probes. It knows nothing of the allocator, or of how
 * calls get here. Nothing in it allocates, locks, waits or changes errno.
 */
#pragma once

#include <stddef.h>

#include "preload/block_set.h"
#include "preload/thread.h"

#pragma GCC visibility push(hidden)

/* 0 lets it grow from small to large, starting now. */
void sampler__set_interval(uint64_t interval);
/* In the child of a fork, which would otherwise draw the same samples as its siblings. */
void sampler__reseed(uint64_t salt);

/*
 * Before each request. If false, sampler__on_block() must follow it, and draw anew. A thread that
 * shares the countdown may have put back one that had run out, and is negative.
 */
static inline bool sampler__skips(size_t size)
{
	uint64_t *countdown = &sampler_thread()->countdown;

#ifdef __x86_64__
	/* Compilers make four instructions of this, where the whole wrapper needs four. */
	__asm__ inline goto("subq %1, %0; jbe %l3; .if %c2; js %l3; .endif"
			    :
			    : "m"(*countdown), "r"(size), "i"(THREADS_MAY_SHARE)
			    : "memory"
			    : run_out);
	return true;
run_out:
#ifndef __clang__
	/* Or each wrapper would set up a frame before the test. */
	__attribute__((cold));
#endif
	return false;
#else
	uint64_t left = *countdown;

	*countdown = left - size;
	return __builtin_expect(size < left && (int64_t)left > 0, 1);
#endif
}

/* `block` is NULL if the request failed. */
void sampler__on_block(const void *block, size_t size);

/* These are only needed if block_set__may_hold(), and come before the allocator's own call. */
void sampler__on_free(const void *block);
/* If true, sampler__end_resize() must follow the allocator's call. */
bool sampler__begin_resize(const void *block);
void sampler__end_resize(const void *block, bool is_gone);

#pragma GCC visibility pop
