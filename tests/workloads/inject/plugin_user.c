/* plugin_user EARLY LATE: loads one plugin before "ready" and one after, and has each allocate. */
#include <dlfcn.h>
#include <stdlib.h>

#include "../workload.h"

enum {
	BLOCKS = 100,
	SIZE = 3000
};

typedef void *(*allocator)(size_t size);

static struct site sites[] = { { .function = "use_early" }, { .function = "use_late" } };

static allocator load(const char *path)
{
	void *plugin = dlopen(path, RTLD_LAZY);

	if (!plugin)
		fail(dlerror());
	return (allocator)dlsym(plugin, "allocate_in_plugin");
}

static NAMED void use_early(allocator allocate)
{
	counted(&sites[0], allocate(SIZE), SIZE);
}

static NAMED void use_late(allocator allocate)
{
	counted(&sites[1], allocate(SIZE), SIZE);
}

int main(int argc, char **argv)
{
	allocator early = load(argv[1]), late;
	void *old_blocks[BLOCKS];

	for (int i = 0; i < BLOCKS; i++)
		old_blocks[i] = malloc(SIZE);
	wait_for_go();
	late = load(argv[argc - 1]);
	for (int i = 0; i < BLOCKS; i++) {
		free(i % 2 ? old_blocks[i] : realloc(old_blocks[i], 1));
		use_early(early);
		use_late(late);
	}
	print_sites(sites, COUNT_OF(sites));
	wait_for_go();
	return 0;
}
