/* test_hostile.py builds this, and spoils it in one way or another. */
#include <stdlib.h>

#ifndef CFI
#define CFI ""
#endif

void entry(void);

static __attribute__((noinline)) void inner(void)
{
	void *volatile block;

	__asm__ volatile(CFI);
#ifdef SOURCE
#line 1 SOURCE
#endif
	block = malloc(1000000);
	free(block);
}

void entry(void)
{
	inner();
	__asm__ volatile(""); /* not a tail call */
}
