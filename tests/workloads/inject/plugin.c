/* A library that allocates, by its GOT and by a pointer in its data. */
#include <stdlib.h>

void *(*plugin_allocator)(size_t size) = malloc;

void *allocate_in_plugin(size_t size)
{
	free(plugin_allocator(size));
	return calloc(1, size);
}
