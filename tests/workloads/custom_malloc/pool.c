/*
 * An allocator that gctrace does not know: blocks of a power of two, on lists by size. With PREFIX
 * it is the library behind proxy.c. Its functions call one another, as a small allocator's do.
 */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "../workload.h"

#ifdef PREFIX
#include "pool.h"
#define API(name) pool_##name
#else
#define API(name) name
#endif

enum {
	PAGE = 4096,
	MAX_ORDER = 30,
	CHUNK = 1 << 20,
};

struct header {
	void *start;
	size_t order;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *spare[MAX_ORDER + 1];

static void *carve(size_t size)
{
	static char *next, *end;

	if (size > (size_t)(end - next)) {
		size_t length = size > CHUNK ? size : CHUNK;
		char *chunk = mmap(NULL, length, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (chunk == MAP_FAILED)
			return NULL;
		next = chunk;
		end = chunk + length;
	}
	next += size;
	return next - size;
}

static NAMED void *take(size_t alignment, size_t size)
{
	size_t order = 5;
	struct header *header;
	void *start;

	if (size >> (MAX_ORDER - 1))
		return NULL;
	alignment = alignment < sizeof(*header) ? sizeof(*header) : alignment;
	while ((size_t)1 << order < size + alignment)
		order++;
	pthread_mutex_lock(&lock);
	start = spare[order];
	if (start)
		spare[order] = *(void **)start;
	else
		start = carve((size_t)1 << order);
	pthread_mutex_unlock(&lock);
	if (!start)
		return NULL;
	header = (struct header *)(((uintptr_t)start + alignment) & -alignment) - 1;
	*header = (struct header){ start, order };
	return header + 1;
}

NAMED void *API(malloc)(size_t size)
{
	return take(0, size);
}

NAMED void API(free)(void *block)
{
	struct header header;

	if (!block)
		return;
	header = ((struct header *)block)[-1];
	pthread_mutex_lock(&lock);
	*(void **)header.start = spare[header.order];
	spare[header.order] = header.start;
	pthread_mutex_unlock(&lock);
}

void *API(calloc)(size_t count, size_t size)
{
	void *block = __builtin_mul_overflow(count, size, &size) ? NULL : API(malloc)(size);

	return block ? memset(block, 0, size) : NULL;
}

/* It leaves room to grow, and so asks for more than it was asked. */
static NAMED void *move(void *old, size_t size)
{
	const struct header *header = (struct header *)old - 1;
	size_t room = (size_t)((char *)header->start - (char *)old) + ((size_t)1 << header->order);
	void *block = size <= room ? old : API(malloc)(size + size / 8);

	if (block && block != old) {
		memcpy(block, old, room);
		API(free)(old);
	}
	return block;
}

void *API(realloc)(void *old, size_t size)
{
	if (!old)
		return API(malloc)(size);
	if (size)
		return move(old, size);
	API(free)(old);
	return NULL;
}

NAMED void *API(memalign)(size_t alignment, size_t size)
{
	return take(alignment, size);
}

int API(posix_memalign)(void **block, size_t alignment, size_t size)
{
	*block = API(memalign)(alignment, size);
	return *block ? 0 : ENOMEM;
}

#ifndef PREFIX
void *aligned_alloc(size_t alignment, size_t size)
{
	return memalign(alignment, size);
}

void *valloc(size_t size)
{
	return memalign(PAGE, size);
}

void *pvalloc(size_t size)
{
	return memalign(PAGE, (size + PAGE - 1) & -PAGE);
}

/* operator new and operator delete, which go round malloc. */
void *operator_new(size_t size) __asm__("_Znwm");
void *quiet_new(size_t size, const void *tag) __asm__("_ZnwmRKSt9nothrow_t");
void operator_delete(void *block) __asm__("_ZdlPv");

void *operator_new(size_t size)
{
	return take(0, size);
}

void *quiet_new(size_t size, const void *tag __attribute__((unused)))
{
	return take(0, size);
}

void operator_delete(void *block)
{
	free(block);
}
#endif
