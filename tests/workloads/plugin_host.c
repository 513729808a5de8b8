/* plugin_host LIBRARY: loads mimalloc at the first go, and allocates from it at the second. */
#include <dlfcn.h>

#include "workload.h"

static NAMED void use_plugin(void *library)
{
	void *(*allocate)(size_t size) = dlsym(library, "mi_malloc");
	void (*release)(void *block) = dlsym(library, "mi_free");
	struct site site = { .function = "use_plugin" };

	if (!allocate || !release)
		fail("the library is not mimalloc");
	for (int i = 0; i < 100; i++)
		release(counted(&site, allocate(700), 700));
	print_sites(&site, 1);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		fail("usage: plugin_host LIBRARY");
	wait_for_go();

	void *library = dlopen(argv[1], RTLD_NOW);

	if (!library)
		fail(dlerror());
	wait_for_go();
	use_plugin(library);
	return 0;
}
