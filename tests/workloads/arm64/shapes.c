/*
 * shapes LIBRARY NAME: calls one function with the sizes 1 to 50. It is one of shapes.S, or else
 * one of those here.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "../workload.h"
#include "gctrace/otel_memory.h"

#define CALLS 50

OTEL_MEMORY_SEMAPHORE(shapes_sized_semaphore);

typedef size_t shape(size_t size, uint64_t *zero);

static NAMED size_t announce(size_t size, uint64_t *zero)
{
	volatile int on_stack = (int)size;

	OTEL_MEMORY_PROBE(shapes, sized, "8@%0 -4@%1 4@%2 8@%3", "r"(size), "m"(on_stack), "n"(7),
			  "m"(*zero));
	return size + 1;
}

static NAMED size_t recurse(size_t size, uint64_t *zero)
{
	return size ? recurse(size - 1, zero) + 1 : 1;
}

static NAMED void handle(int signal)
{
	free(malloc((size_t)signal)); /* NOLINT(bugprone-signal-handler, cert-sig30-c) */
}

static NAMED size_t interrupt(size_t size, uint64_t *zero)
{
	return size + 1 + *zero + (size_t)raise(SIGUSR1);
}

static NAMED void call(shape *function, struct site *site)
{
	uint64_t zero = 0;

	for (size_t size = 1; size <= CALLS; size++) {
		if (function(size, &zero) != size + 1)
			fail("a function has been harmed");
		counted(site, site, size);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		shape *function;
	} own[] = { { "announce", announce }, { "recurse", recurse }, { "interrupt", interrupt } };
	void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
	shape *function = library ? dlsym(library, argv[2]) : NULL;
	struct site site = { .function = "call" };

	for (size_t i = 0; library && i < COUNT_OF(own); i++) {
		if (!strcmp(argv[2], own[i].name))
			function = own[i].function;
	}
	if (!function)
		fail("no such function");
	signal(SIGUSR1, handle);
	wait_for_go();
	call(function, &site);
	print_sites(&site, 1);
	return 0;
}
