/* shares PATTERN [ROUNDS]: three sites share the bytes, in patterns that can mislead a sampler. */
#include <stdlib.h>
#include <string.h>

#include "workload.h"

static struct site sites[] = {
	{ .function = "small_blocks" },
	{ .function = "medium_blocks" },
	{ .function = "large_blocks" },
};
static uint64_t random_state;

static NAMED void small_blocks(void)
{
	free(counted(&sites[0], malloc(32), 32));
}

static NAMED void medium_blocks(void)
{
	free(counted(&sites[1], malloc(96), 96));
}

static NAMED void large_blocks(void)
{
	free(counted(&sites[2], malloc(384), 384));
}

/* 512 bytes a round, which divides every round interval: a fixed stride would see one site. */
static void periodic(void)
{
	small_blocks();
	medium_blocks();
	large_blocks();
}

static void shuffled(void)
{
	static void (*const choices[])(void) = { small_blocks, medium_blocks, large_blocks };

	for (int i = 0; i < 3; i++)
		choices[next_random(&random_state) % COUNT_OF(choices)]();
}

/* Some milliseconds of bare allocation, then as many of computing with an allocation at times. */
static void phases(void)
{
	for (int i = 0; i < 100000; i++) {
		small_blocks();
		medium_blocks();
	}
	for (int i = 0; i < 20000; i++) {
		for (int step = 0; step < 300; step++)
			next_random(&random_state);
		large_blocks();
	}
}

static const struct {
	const char *name;
	void (*run_round)(void);
} patterns[] = { { "periodic", periodic }, { "shuffled", shuffled }, { "phases", phases } };

int main(int argc, char **argv)
{
	uint64_t rounds = number_argument(argc, argv, 2, 0);

	for (size_t i = 0; argc > 1 && i < COUNT_OF(patterns); i++) {
		if (strcmp(argv[1], patterns[i].name) != 0)
			continue;
		wait_for_go();
		for (uint64_t round = 0; more_rounds(round, rounds); round++)
			patterns[i].run_round();
		print_sites(sites, COUNT_OF(sites));
		return 0;
	}
	fail("usage: shares periodic|shuffled|phases [ROUNDS]");
}
