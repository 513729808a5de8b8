/*
 * Counts calls, and passes them on to the next allocator. With PADDING it asks for more than it was
 * asked, and with MALLOC_ONLY it leaves the other functions alone.
 */
#include <dlfcn.h>
#include <stdlib.h>

#ifndef PADDING
#define PADDING 0
#endif

static volatile unsigned long calls;

#define WRAP(type, name, parameters, arguments)                                                    \
	type name parameters                                                                       \
	{                                                                                          \
		static type(*next) parameters;                                                     \
                                                                                                   \
		if (!next)                                                                         \
			next = dlsym(RTLD_NEXT, #name);                                            \
		calls = calls + 1;                                                                 \
		return next arguments;                                                             \
	}

WRAP(void *, malloc, (size_t size), (size + PADDING))
#ifndef MALLOC_ONLY
WRAP(void *, calloc, (size_t count, size_t size), (1, count *size + PADDING))
WRAP(void *, realloc, (void *old, size_t size), (old, size ? size + PADDING : 0))
WRAP(void, free, (void *block), (block))

/* Early, since dlsym() may itself call free once it has an error to forget. */
static __attribute__((constructor)) void find_free(void)
{
	free(NULL);
}
#endif
