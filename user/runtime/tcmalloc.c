/* gperftools' tcmalloc. The standard names are aliases of the tc_ ones. */
#include "runtime/malloc.h"

static const struct probe_site own_sites[] = {
	{ "malloc_skip_new_handler", .size = ARG(0) },
	{ "new", .size = ARG(0) },
	{ "newarray", .size = ARG(0) },
	{ "new_nothrow", .size = ARG(0) },
	{ "newarray_nothrow", .size = ARG(0) },
	{ "new_aligned", .size = ARG(0), .flags = SITE_ROUNDS_UP },
	{ "newarray_aligned", .size = ARG(0), .flags = SITE_ROUNDS_UP },
	{ "new_aligned_nothrow", .size = ARG(0), .flags = SITE_ROUNDS_UP },
	{ "newarray_aligned_nothrow", .size = ARG(0), .flags = SITE_ROUNDS_UP },
	{ 0 },
};

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	runtime_facts__add(facts, "tc_", malloc_sites);
	runtime_facts__add(facts, "tc_", own_sites);
	return has_symbol(file, "tc_malloc");
}

const struct runtime tcmalloc_runtime = { .name = "tcmalloc", .recognise = recognise };
