/* Requests at the edges: empty ones, and ones that no machine can meet. */
#include <stdlib.h>

#include "workload.h"

/* Volatile, or the compiler would reject the calls. */
static volatile size_t nothing = 0;
static volatile size_t largest = SIZE_MAX;

static int refused(void *block)
{
	if (block)
		fail("an impossible request was met");
	return 1;
}

int main(void)
{
	struct site site = { .function = "main" };
	int impossible = 0;

	wait_for_go();
	/* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): that is the point. */
	free(counted(&site, malloc(nothing), 0));
	free(realloc(counted(&site, malloc(1000), 1000), nothing));

	impossible += refused(malloc(largest));
	impossible += refused(malloc(largest / 4));
	/* These products wrap around to 2. */
	impossible += refused(calloc(largest / 2 + 2, 2));
	/* The C library turns this one down before it reaches the allocator. */
	refused(reallocarray(NULL, largest / 2 + 2, 2));

	print_sites(&site, 1);
	print("{\"impossible\": %d}\n", impossible);
	return 0;
}
