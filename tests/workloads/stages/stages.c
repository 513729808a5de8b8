/* stages [ROUNDS]: three sites take turns, each after a go. ROUNDS are those of the second. */
#include <stdlib.h>
#include <unistd.h>

#include "../workload.h"

#define ROUNDS 100

static struct site sites[] = {
	{ .function = "first_stage" },
	{ .function = "second_stage" },
	{ .function = "third_stage" },
};

static NAMED void first_stage(void)
{
	free(counted(&sites[0], malloc(100), 100));
}

static NAMED void second_stage(void)
{
	free(counted(&sites[1], malloc(2000), 2000));
	usleep(1000);
}

static NAMED void third_stage(void)
{
	free(counted(&sites[2], malloc(30), 30));
}

int main(int argc, char **argv)
{
	uint64_t rounds = number_argument(argc, argv, 1, 0);

	wait_for_go();
	for (int round = 0; round < ROUNDS; round++)
		first_stage();
	wait_for_go();
	for (uint64_t round = 0; more_rounds(round, rounds); round++)
		second_stage();
	wait_for_go();
	for (int round = 0; round < ROUNDS; round++)
		third_stage();
	print_sites(sites, COUNT_OF(sites));
	return 0;
}
