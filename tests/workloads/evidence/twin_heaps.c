/* twin_heaps LIBC: keeps blocks from its own libc's malloc, and from that of a second copy. */
#include <dlfcn.h>
#include <stdlib.h>

#include "../workload.h"

static struct site sites[] = { { .function = "keep_in_first" }, { .function = "keep_in_second" } };

static NAMED void keep_in_first(void)
{
	counted(&sites[0], malloc(3000), 3000);
}

static NAMED void keep_in_second(void *(*allocate)(size_t))
{
	counted(&sites[1], allocate(1000), 1000);
}

int main(int argc, char **argv)
{
	void *second = argc > 1 ? dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW) : NULL;
	void *allocate = second ? dlsym(second, "malloc") : NULL;

	if (!allocate)
		fail("cannot load a second libc");
	wait_for_go();
	for (int i = 0; i < 100; i++) {
		keep_in_first();
		keep_in_second(allocate);
	}
	print_sites(sites, COUNT_OF(sites));
	return 0;
}
