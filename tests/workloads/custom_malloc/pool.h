/* pool.c under names of its own. */
#pragma once

#include <stddef.h>

void *pool_malloc(size_t size);
void *pool_calloc(size_t count, size_t size);
void *pool_realloc(void *old, size_t size);
void *pool_memalign(size_t alignment, size_t size);
int pool_posix_memalign(void **block, size_t alignment, size_t size);
void pool_free(void *block);
