/* Loads Boehm's collector and allocates; then does so again, with the library at another address.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "../workload.h"

#define BLOCKS 200000
#define BLOCK 256

static void *(*allocate)(size_t);

static NAMED void before_reload(void)
{
	for (int i = 0; i < BLOCKS; i++)
		allocate(BLOCK);
}

static NAMED void after_reload(void)
{
	for (int i = 0; i < BLOCKS; i++)
		allocate(BLOCK);
}

/* Returns the library's own count of bytes. */
static uint64_t use_collector(void (*work)(void))
{
	void *library = dlopen("libgc.so.1", RTLD_NOW);
	uint64_t bytes;
	Dl_info place;

	if (!library)
		fail("cannot load libgc");
	allocate = dlsym(library, "GC_malloc");
	((void (*)(void))dlsym(library, "GC_init"))();
	wait_for_go();
	work();
	bytes = ((size_t(*)(void))dlsym(library, "GC_get_total_bytes"))();
	wait_for_go();
	dladdr(allocate, &place);
	dlclose(library);
	/* So that the next copy cannot have its place. */
	if (mmap(place.dli_fbase, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
		 -1, 0) == MAP_FAILED)
		fail("libgc was not unloaded");
	return bytes;
}

int main(void)
{
	uint64_t bytes = use_collector(before_reload);

	bytes += use_collector(after_reload);
	print("{\"bytes\": %" PRIu64 "}\n", bytes);
	return 0;
}
