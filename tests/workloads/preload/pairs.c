/*
 * Times malloc and free against glibc's other names for them, which no wrapper sees. The two take
 * turns, so that both meet the same noise. Prints the medians, in nanoseconds a pair.
 */
#include <stdlib.h>
#include <time.h>

#include "../workload.h"

enum {
	ROUNDS = 201,
	PAIRS = 100000
};

/* glibc's own entry points, which no preloaded library replaces. */
void *direct_malloc(size_t size) __asm__("__libc_malloc");
void direct_free(void *block) __asm__("__libc_free");

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define TIMER(name, allocate, release)                                                             \
	static NAMED __attribute__((aligned(64))) double name(void)                                \
	{                                                                                          \
		double start = cpu_ns();                                                           \
                                                                                                   \
		for (size_t i = 0; i < PAIRS; i++)                                                 \
			release(allocate(16 + i % 8 * 16));                                        \
		return (cpu_ns() - start) / PAIRS;                                                 \
	}

TIMER(time_bare, direct_malloc, direct_free)
TIMER(time_wrapped, malloc, free)

static int by_value(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double median(double *values)
{
	qsort(values, ROUNDS, sizeof(*values), by_value);
	return values[ROUNDS / 2];
}

int main(void)
{
	double bare[ROUNDS], added[ROUNDS];

	wait_for_go();
	for (int round = 0; round < ROUNDS; round++) {
		bare[round] = time_bare();
		added[round] = time_wrapped() - bare[round];
	}
	print("{\"bare\": %.2f, \"added\": %.2f}\n", median(bare), median(added));
	return 0;
}
