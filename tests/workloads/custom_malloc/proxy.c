/* The standard names, each a jump into another library. */
#include <malloc.h>
#include <stdlib.h>

#include "pool.h"

#define PAGE 4096

#define FORWARD(type, name, parameters, call)                                                      \
	type name parameters                                                                       \
	{                                                                                          \
		return call;                                                                       \
	}

FORWARD(void *, malloc, (size_t size), pool_malloc(size))
FORWARD(void *, calloc, (size_t count, size_t size), pool_calloc(count, size))
FORWARD(void *, realloc, (void *old, size_t size), pool_realloc(old, size))
FORWARD(void *, memalign, (size_t alignment, size_t size), pool_memalign(alignment, size))
FORWARD(void *, aligned_alloc, (size_t alignment, size_t size), pool_memalign(alignment, size))
FORWARD(void *, valloc, (size_t size), pool_memalign(PAGE, size))
FORWARD(void *, pvalloc, (size_t size), pool_memalign(PAGE, size))
FORWARD(int, posix_memalign, (void **block, size_t alignment, size_t size),
	pool_posix_memalign(block, alignment, size))
FORWARD(void, free, (void *block), pool_free(block))
