/* glibc's malloc. Other allocators define __libc_malloc too, so that says nothing. */
#include "runtime/malloc.h"

static bool recognise(struct elf_file *file, struct recognition *found)
{
	recognition__add(found, "", malloc_points);
	return has_symbol(file, "gnu_get_libc_version") || has_symbol(file, "_int_malloc");
}

const struct runtime glibc_runtime = {
	.name = "glibc",
	.kind = RUNTIME_ALLOCATOR,
	.recognise = recognise,
};
