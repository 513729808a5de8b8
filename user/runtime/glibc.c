/* glibc's malloc. Other allocators define __libc_malloc too, so that says nothing. */
#include "runtime/malloc.h"

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	runtime_facts__add(facts, "", malloc_points);
	return has_symbol(file, "gnu_get_libc_version") || has_symbol(file, "_int_malloc");
}

const struct runtime glibc_runtime = { .name = "glibc", .recognise = recognise };
