/*
 * call_chain [ROUNDS [DEPTH]]: the plainest target. It allocates from one known stack,
 * main > descend (DEPTH times) > outer > inlined_middle > inner.
 */
#include <stdlib.h>

#include "workload.h"

static struct site site = { .function = "inner" };

static NAMED void inner(size_t size)
{
	free(counted(&site, malloc(size), size));
}

static inline __attribute__((always_inline)) void inlined_middle(uint64_t round)
{
	inner(100 + round % 7);
}

static NAMED void outer(uint64_t rounds)
{
	for (uint64_t round = 0; more_rounds(round, rounds); round++)
		inlined_middle(round);
}

static NAMED void descend(uint64_t depth, uint64_t rounds)
{
	if (depth > 1)
		descend(depth - 1, rounds);
	else
		outer(rounds);
}

int main(int argc, char **argv)
{
	wait_for_go();
	descend(number_argument(argc, argv, 2, 1), number_argument(argc, argv, 1, 100));
	print_sites(&site, 1);
	return 0;
}
