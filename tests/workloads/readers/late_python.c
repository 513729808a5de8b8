/* late_python LIBPYTHON ARGUMENTS: a C program that loads Python at the go, and acts as python. */
#include <dlfcn.h>

#include "../workload.h"

int main(int argc, char **argv)
{
	if (argc < 3)
		fail("usage: late_python LIBPYTHON ARGUMENTS");
	wait_for_go();

	void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
	int (*python)(int argc, char **argv) = library ? dlsym(library, "Py_BytesMain") : NULL;

	if (!python)
		fail(dlerror());
	return python(argc - 1, argv + 1);
}
