/*
 * copier [ROUNDS]: frees and resizes blocks through pointers that it took in every way, before and
 * after it is told to go. Only keep() leaves blocks allocated.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "../workload.h"

#define BLOCKS 200

struct hooks {
	void (*release)(void *block);
	void *(*resize)(void *block, size_t size);
	void (*looked_up)(void *block);
	void (*operator_delete)(void *block);
	void (*sized_delete)(void *block, size_t size);
};

static struct site sites[] = {
	{ .function = "keep" },	       { .function = "by_copy" },
	{ .function = "by_lookup" },   { .function = "by_resize" },
	{ .function = "by_delete" },   { .function = "by_sized_delete" },
	{ .function = "by_own_name" },
};
static void *blocks[BLOCKS];

/* NOLINTBEGIN(clang-analyzer-*): leaks are the point. */

static NAMED struct hooks *copy_hooks(void)
{
	struct hooks *hooks = malloc(sizeof(*hooks));

	*hooks = (struct hooks){ free, realloc, dlsym(RTLD_DEFAULT, "free"),
				 dlsym(RTLD_DEFAULT, "_ZdlPv"), dlsym(RTLD_DEFAULT, "_ZdlPvm") };
	return hooks;
}

static size_t size_of(int index)
{
	return 100 + 24 * (size_t)index;
}

/* All are allocated before any is freed, so that no reuse of an address gives a free away. */
#define ROUTE(name, end)                                                                           \
	static NAMED void name(const struct hooks *hooks)                                          \
	{                                                                                          \
		(void)hooks;                                                                       \
		for (int i = 0; i < BLOCKS; i++)                                                   \
			blocks[i] = malloc(size_of(i));                                            \
		for (int i = 0; i < BLOCKS; i++)                                                   \
			end;                                                                       \
	}

static void (*own_free)(void *block);

ROUTE(by_copy, hooks->release(blocks[i]))
ROUTE(by_lookup, hooks->looked_up(blocks[i]))
ROUTE(by_resize, free(hooks->resize(blocks[i], 20000)))
ROUTE(by_delete, (hooks->operator_delete ?: free)(blocks[i]))
ROUTE(by_sized_delete,
      hooks->sized_delete ? hooks->sized_delete(blocks[i], size_of(i)) : free(blocks[i]))
ROUTE(by_own_name, own_free(blocks[i]))

static NAMED void keep(void)
{
	counted(&sites[0], malloc(1000), 1000);
}

int main(int argc, char **argv)
{
	static const char *const own_names[] = { "tc_free", "mi_free" };
	uint64_t rounds = number_argument(argc, argv, 1, 1);
	struct hooks *hooks[2] = { copy_hooks() };

	own_free = free;
	for (size_t i = 0; i < COUNT_OF(own_names); i++)
		own_free = dlsym(RTLD_DEFAULT, own_names[i]) ?: (void *)own_free;
	wait_for_go();
	hooks[1] = copy_hooks();
	for (uint64_t round = 0; round < 2 * rounds; round++) {
		const struct hooks *used = hooks[round % 2 == 0];

		keep();
		by_copy(used);
		by_lookup(used);
		by_resize(used);
		by_delete(used);
		by_sized_delete(used);
		by_own_name(used);
	}
	print_sites(sites, COUNT_OF(sites));
	return 0;
}

/* NOLINTEND(clang-analyzer-*) */
