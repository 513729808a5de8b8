/* A little of all that gctrace looks for in a file. seeds.py builds it in several ways. */
#include <stddef.h>
#include <sys/sdt.h>

void *malloc(size_t size);
const char *gnu_get_libc_version(void);
int dispatch(int kind, size_t size);
void *next_block(size_t size);

static __thread long calls;

static inline void *counted(size_t size)
{
	DTRACE_PROBE3(seed, probe, size, calls, 7);
	return size > 64 ? next_block(size) : NULL;
}

__attribute__((noinline)) void *malloc(size_t size)
{
	calls++;
	return counted(size + 8);
}

const char *gnu_get_libc_version(void)
{
	return "2.36 seed";
}

/* A frame that is both aligned and of varying size needs expressions in its unwind rules. */
int dispatch(int kind, size_t size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char varying[size + 1];

	for (int i = 0; i < kind; i++)
		aligned[i % 64] = varying[i % size] = (char)(malloc(i + 1) != counted(size));
	return kind;
}
