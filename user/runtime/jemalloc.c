/* jemalloc, under its plain names or with the prefix that it was built with. */
#include <stdio.h>

#include "runtime/malloc.h"
#include "util/alloc.h"

/* xallocx is left out: it only tries to grow a block in place, and the caller retries elsewhere. */
static const struct probe_point extended_points[] = {
	{ "mallocx", .size = ARG(0) },
	{ "rallocx", .old_block = ARG(0), .size = ARG(1) },
	FREE("dallocx"),
	FREE("sdallocx"),
	{ 0 },
};

static const char *const own_names[] = { "mallocx", "rallocx", "dallocx", NULL };

static bool has_prefixed(struct elf_file *file, const char *prefix, const char *name)
{
	char symbol[32];

	snprintf(symbol, sizeof(symbol), "%s%s", prefix, name);
	return has_symbol(file, symbol);
}

static bool recognise(struct elf_file *file, struct recognition *found)
{
	static const char *const prefixes[] = { "je_", "_rjem_", "" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		const char *prefix = prefixes[i];
		/* A linker may have dropped what the program does not call. */
		const char *other_sign = *prefix ? "malloc" : "je_malloc_default";

		if (!has_prefixed(file, prefix, "mallocx") &&
		    !has_prefixed(file, prefix, other_sign))
			continue;
		recognition__add(found, prefix, malloc_points);
		recognition__add(found, prefix, extended_points);
		recognition__add(found, prefix, replacement_points);
		return true;
	}
	return false;
}

const struct runtime jemalloc_runtime = {
	.name = "jemalloc",
	.kind = RUNTIME_ALLOCATOR,
	.recognise = recognise,
	.own_names = own_names,
};
