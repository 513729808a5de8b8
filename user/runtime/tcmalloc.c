/* gperftools' tcmalloc. The standard names are aliases of the tc_ ones. */
#include "runtime/malloc.h"

static const struct probe_point own_points[] = {
	{ "malloc_skip_new_handler", .size = ARG(0) },
	NEW("new"),
	NEW("new_aligned"),
	NEW("newarray"),
	NEW("newarray_aligned"),
	NEW("new_nothrow"),
	NEW("new_aligned_nothrow"),
	NEW("newarray_nothrow"),
	NEW("newarray_aligned_nothrow"),
	FREE("delete"),
	FREE("delete_sized"),
	FREE("delete_nothrow"),
	FREE("delete_aligned"),
	FREE("delete_sized_aligned"),
	FREE("delete_aligned_nothrow"),
	FREE("deletearray"),
	FREE("deletearray_sized"),
	FREE("deletearray_nothrow"),
	FREE("deletearray_aligned"),
	FREE("deletearray_sized_aligned"),
	FREE("deletearray_aligned_nothrow"),
	{ 0 },
};

static const char *const own_names[] = { "tc_malloc", "tc_calloc", "tc_new", "tc_free", NULL };

static bool recognise(struct elf_file *file, struct recognition *found)
{
	recognition__add(found, "tc_", malloc_points);
	recognition__add(found, "tc_", own_points);
	return has_symbol(file, "tc_malloc");
}

const struct runtime tcmalloc_runtime = {
	.name = "tcmalloc",
	.kind = RUNTIME_ALLOCATOR,
	.recognise = recognise,
	.own_names = own_names,
};
