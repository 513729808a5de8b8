/* musl's malloc. */
#include "runtime/malloc.h"

static bool recognise(struct elf_file *file, struct recognition *found)
{
	recognition__add(found, "", malloc_points);
	/*
	 * The shared library is also the dynamic linker. Without free, a program gets a simpler
	 * heap.
	 */
	return has_symbol(file, "__dls3") || has_symbol(file, "__libc_malloc_impl") ||
	       has_symbol(file, "__simple_malloc");
}

const struct runtime musl_runtime = {
	.name = "musl",
	.kind = RUNTIME_ALLOCATOR,
	.recognise = recognise,
};
