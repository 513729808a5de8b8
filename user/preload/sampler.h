/*
 * Chooses the blocks to sample, and fires the probes. It knows nothing of the allocator, or of how
 * calls get here. Nothing in it allocates, locks, waits or changes errno.
 */
#pragma once

#include <stddef.h>

#include "preload/block_set.h"

#pragma GCC visibility push(hidden)

/* Initial-exec, since the other models allocate. So little fits in the reserve for dlopen(). */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Bytes to the next sample. 0 in a new thread, so that its first request is never skipped. */
extern THREAD_LOCAL uint64_t sampler_countdown;

/* Reads the environment. Samples may be taken before, and it may be called again. */
void sampler__configure(void);
/* In the child of a fork, which would otherwise draw the same samples as its siblings. */
void sampler__diverge(void);

/* Before each request. If false, sampler__on_block() must follow it, and draw anew. */
static inline bool sampler__skips(size_t size)
{
	bool has_run_out;

#ifdef __x86_64__
	/* Compilers make four instructions of this, where the whole wrapper needs four. */
	__asm__("subq %2, %0" : "+m"(sampler_countdown), "=@ccbe"(has_run_out) : "r"(size));
#else
	has_run_out = size >= sampler_countdown;
	sampler_countdown -= size;
#endif
	return __builtin_expect(!has_run_out, 1);
}

/* `block` is NULL if the request failed. */
void sampler__on_block(const void *block, size_t size);

/* These are only needed if block_set__may_hold(), and come before the allocator's own call. */
void sampler__on_free(const void *block);
/* If true, sampler__end_resize() must follow the allocator's call. */
bool sampler__begin_resize(const void *block);
void sampler__end_resize(const void *block, bool is_gone);

#pragma GCC visibility pop
