/* The C allocation functions. Each tells the sampler, and passes its request to the next. */
#include "preload/malloc.h"

#include <errno.h>

#include "preload/sampler.h"

/* The body of a function that returns a new block. All but a sample leave by a tail call. */
#define RETURN_BLOCK(size, request)                                                                \
	do {                                                                                       \
		void *block_;                                                                      \
                                                                                                   \
		if (sampler__skips(size))                                                          \
			return request;                                                            \
		resolve_next();                                                                    \
		block_ = request;                                                                  \
		sampler__on_block(block_, size);                                                   \
		return block_;                                                                     \
	} while (0)

EXPORTED void *malloc(size_t size)
{
	RETURN_BLOCK(size, next.malloc(size));
}

EXPORTED void *calloc(size_t count, size_t size)
{
	/* If this overflows, the request fails and is no block. */
	RETURN_BLOCK(count * size, next.calloc(count, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	RETURN_BLOCK(size, next.aligned_alloc(alignment, size));
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
	RETURN_BLOCK(size, next.memalign(alignment, size));
}

EXPORTED void *valloc(size_t size)
{
	RETURN_BLOCK(size, next.valloc(size));
}

EXPORTED void *pvalloc(size_t size)
{
	RETURN_BLOCK(size, next.pvalloc(size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
	int err;

	if (sampler__skips(size))
		return next.posix_memalign(block, alignment, size);
	resolve_next();
	err = next.posix_memalign(block, alignment, size);
	sampler__on_block(err ? NULL : *block, size);
	return err;
}

EXPORTED void *realloc(void *old_block, size_t size)
{
	bool skips = sampler__skips(size);
	bool was_sampled;
	void *block;

	if (skips && !block_set__may_hold(old_block))
		return next.realloc(old_block, size);
	resolve_next();
	was_sampled = sampler__begin_resize(old_block);
	block = next.realloc(old_block, size);
	if (was_sampled)
		sampler__end_resize(old_block, block || !size);
	/* Resizing to nothing is a free, whatever the allocator answers. */
	if (!skips)
		sampler__on_block(old_block && !size ? NULL : block, size);
	return block;
}

/* Apart, so that free() needs no frame. */
static __attribute__((noinline)) void free_if_sampled(void *block)
{
	sampler__on_free(block);
	next.free(block);
}

EXPORTED void free(void *block)
{
	if (block_set__may_hold(block))
		free_if_sampled(block);
	else
		next.free(block);
}

/* Some allocators' own versions of these would go round the wrappers above. */

EXPORTED void *reallocarray(void *old_block, size_t count, size_t size)
{
	if (__builtin_mul_overflow(count, size, &size)) {
		errno = ENOMEM;
		return NULL;
	}
	return realloc(old_block, size);
}

void free_sized(void *block, size_t size __attribute__((unused)))
{
	free(block);
}

void free_aligned_sized(void *block, size_t alignment __attribute__((unused)),
			size_t size __attribute__((unused)))
{
	free(block);
}
