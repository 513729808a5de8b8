/* mimalloc, beside the C library's malloc or in its place. */
#include "runtime/malloc.h"

/*
 * `at` is where the arguments start: the mi_heap_ form of each takes a heap first. mimalloc answers
 * a resize to 0 with a block, but the caller means a free, as with every other allocator.
 */
#define FAMILY(at)                                                                                 \
	{ "malloc", .size = ARG(at) }, { "malloc_small", .size = ARG(at) },                        \
		{ "zalloc", .size = ARG(at) }, { "zalloc_small", .size = ARG(at) },                \
		{ "calloc", .count = ARG(at), .size = ARG((at) + 1) },                             \
		{ "mallocn", .count = ARG(at), .size = ARG((at) + 1) },                            \
		{ "realloc", .old_block = ARG(at), .size = ARG((at) + 1) },                        \
		{ "reallocf", .old_block = ARG(at), .size = ARG((at) + 1) },                       \
		{ "rezalloc", .old_block = ARG(at), .size = ARG((at) + 1) },                       \
		{ "reallocn", .old_block = ARG(at), .count = ARG((at) + 1),                        \
		  .size = ARG((at) + 2) },                                                         \
		{ "recalloc", .old_block = ARG(at), .count = ARG((at) + 1),                        \
		  .size = ARG((at) + 2) },                                                         \
		ALIGNED("malloc", .size = ARG(at)), ALIGNED("zalloc", .size = ARG(at)),            \
		ALIGNED("calloc", .count = ARG(at), .size = ARG((at) + 1)),                        \
		ALIGNED("realloc", .old_block = ARG(at), .size = ARG((at) + 1)),                   \
		ALIGNED("rezalloc", .old_block = ARG(at), .size = ARG((at) + 1)),                  \
		ALIGNED("recalloc", .old_block = ARG(at), .count = ARG((at) + 1),                  \
			.size = ARG((at) + 2))

#define ALIGNED(name, ...)                                                                         \
	{ name "_aligned", __VA_ARGS__, .flags = PROBE_ROUNDS_UP },                                \
	{                                                                                          \
		name "_aligned_at", __VA_ARGS__, .flags = PROBE_ROUNDS_UP                          \
	}

static const struct probe_point default_heap_points[] = {
	FAMILY(0),
	NEW("new"),
	NEW("new_aligned"),
	NEW("new_nothrow"),
	NEW("new_aligned_nothrow"),
	{ "new_n", .count = ARG(0), .size = ARG(1) },
	{ "new_realloc", .old_block = ARG(0), .size = ARG(1) },
	{ "new_reallocn", .old_block = ARG(0), .count = ARG(1), .size = ARG(2) },
	FREE("free_size"),
	FREE("free_aligned"),
	FREE("free_size_aligned"),
	{ "reallocarray", .old_block = ARG(0), .count = ARG(1), .size = ARG(2) },
	{ "reallocarr", .result = ARG(0), .count = ARG(1), .size = ARG(2) },
	{ 0 },
};

static const struct probe_point named_heap_points[] = {
	FAMILY(1),
	{ "alloc_new", .size = ARG(1) },
	{ "alloc_new_n", .count = ARG(1), .size = ARG(2) },
	{ 0 },
};

static const char *const own_names[] = { "mi_malloc", "mi_zalloc", "mi_calloc", "mi_new",
					 "mi_heap_",  "mi_free",   NULL };

static bool recognise(struct elf_file *file, struct recognition *found)
{
	if (!has_symbol(file, "mi_malloc") && !has_symbol(file, "mi_malloc_aligned"))
		return false;
	recognition__add(found, "mi_", malloc_points);
	recognition__add(found, "mi_", default_heap_points);
	recognition__add(found, "mi_heap_", named_heap_points);
	if (has_symbol(file, "malloc") &&
	    function_named(file, "malloc") == function_named(file, "mi_malloc")) {
		recognition__add(found, "", malloc_points);
		recognition__add(found, "", replacement_points);
	}
	return true;
}

const struct runtime mimalloc_runtime = {
	.name = "mimalloc",
	.kind = RUNTIME_ALLOCATOR,
	.recognise = recognise,
	.own_names = own_names,
};
