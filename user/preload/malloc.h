/* What the wrappers of the C allocation functions need from whatever put them in front. */
#pragma once

#include <malloc.h>
#include <stdlib.h>

#include "preload/dynamic.h"

EXPORTED void free_sized(void *block, size_t size);
EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t size);

/* See SAMPLER_WRAPS_SYMBOL. */
extern EXPORTED uintptr_t gctrace_wraps;

#pragma GCC visibility push(hidden)

extern struct allocator {
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	void (*free)(void *block);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	void *(*memalign)(size_t alignment, size_t size);
	void *(*valloc)(size_t size);
	void *(*pvalloc)(size_t size);
	void *(*malloc)(size_t size);
} next;

/* With malloc last, since it stands for them all. */
/* clang-format off */
#define EACH_NEXT(X) \
	X(calloc) X(realloc) X(free) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) \
	X(pvalloc) X(malloc)
/* clang-format on */

/* Fills in `next`, if need be. A thread's first request calls it. */
void resolve_next(void);

#pragma GCC visibility pop
