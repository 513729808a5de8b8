/* many_stacks [ROUNDS]: every allocation comes from a stack of its own. */
#include <stdlib.h>

#include "workload.h"

enum {
	DEPTH = 32,
};

static struct site site = { .function = "choose" };

static void choose(uint64_t path, int depth);

static NAMED void turn_left(uint64_t path, int depth)
{
	choose(path, depth);
}

static NAMED void turn_right(uint64_t path, int depth)
{
	choose(path, depth);
}

static NAMED void choose(uint64_t path, int depth)
{
	if (depth == DEPTH)
		free(counted(&site, malloc(200), 200));
	else if (path >> depth & 1)
		turn_left(path, depth + 1);
	else
		turn_right(path, depth + 1);
}

int main(int argc, char **argv)
{
	uint64_t rounds = number_argument(argc, argv, 1, 0);

	wait_for_go();
	for (uint64_t round = 0; more_rounds(round, rounds); round++)
		choose(round, 0);
	print_sites(&site, 1);
	return 0;
}
