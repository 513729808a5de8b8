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
void sampler__diverge(uint64_t salt);

/* Before each request. If false, sampler__on_block() must follow it, and draw anew. */
static inline bool sampler__skips(size_t size)
{
	uint64_t *countdown = &sampler_thread()->countdown;
	bool has_run_out, is_negative;

#ifdef __x86_64__
	/* Compilers make four instructions of this, where the whole wrapper needs four. */
	__asm__("subq %3, %0"
		: "+m"(*countdown), "=@ccbe"(has_run_out), "=@ccs"(is_negative)
		: "r"(size));
#else
	has_run_out = size >= *countdown;
	is_negative = (int64_t)(*countdown -= size) < 0;
#endif
	/* A thread that shares it may have put back a count that had run out. */
	return __builtin_expect(!has_run_out, 1) &&
	       __builtin_expect(!(THREADS_MAY_SHARE && is_negative), 1);
}

/* `block` is NULL if the request failed. */
void sampler__on_block(const void *block, size_t size);

/* These are only needed if block_set__may_hold(), and come before the allocator's own call. */
void sampler__on_free(const void *block);
/* If true, sampler__end_resize() must follow the allocator's call. */
bool sampler__begin_resize(const void *block);
void sampler__end_resize(const void *block, bool is_gone);

#pragma GCC visibility pop
