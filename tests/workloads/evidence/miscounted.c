/* Boehm's own count of collections rises, as if it had a way to collect that no probe is on. */
#include <dlfcn.h>
#include <gc/gc.h>

#include "../workload.h"

int main(void)
{
	GC_word *count = dlsym(RTLD_DEFAULT, "GC_gc_no");

	GC_INIT();
	wait_for_go();
	for (int i = 0; i < 20; i++)
		GC_gcollect();
	wait_for_go();
	*count += 1000;
	wait_for_go();
	return 0;
}
