/*
 * leaky kept: leaves known blocks allocated, by every route that can confuse a leak tracer.
 * leaky slow ROUNDS: leaks 1% of its bytes, beside churn, a steady pool and a cache that is full.
 * It then prints what is live, and waits for another line before it ends.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "workload.h"

enum {
	BLOCKS = 500,
	POOL_SIZE = 4096,
	PEAK_BLOCK = 100000,
};

enum {
	KEPT,
	ALIGNED,
	GROWN,
	HANDED_OVER,
	SPIKE,
	SURVIVOR,
	REFUSED,
	EMPTIED,
	LEAK,
	CHURN,
	POOL,
	CACHE
};

static struct site sites[] = {
	{ .function = "keep_every_other" },
	{ .function = "keep_aligned" },
	{ .function = "grow" },
	{ .function = "hand_over" },
	{ .function = "spike" },
	{ .function = "survive_failed_realloc" },
	{ .function = "be_refused" },
	{ .function = "resize_to_nothing" },
	{ .function = "leak_slowly" },
	{ .function = "churn" },
	{ .function = "turn_pool_over" },
	{ .function = "fill_cache" },
};
static void *blocks[POOL_SIZE];
static volatile size_t nothing, too_much = (size_t)1 << 32;

/* NOLINTBEGIN(clang-analyzer-*): leaks and odd sizes are the point. */

static NAMED void keep_every_other(void)
{
	for (size_t i = 0; i < BLOCKS; i++) {
		counted(&sites[KEPT], malloc(i), i);
		free(calloc(i, 3));
	}
}

static NAMED void keep_aligned(void)
{
	void *block;

	for (int i = 0; i < BLOCKS; i++) {
		counted(&sites[ALIGNED], posix_memalign(&block, 64, 200) ? NULL : block, 200);
		counted(&sites[ALIGNED], aligned_alloc(8, 48), 48);
	}
}

static NAMED void grow(void)
{
	void *block = NULL;
	size_t size = 0;

	while (size < 300000) {
		size += 1000;
		block = realloc(block, size);
	}
	counted(&sites[GROWN], block, size);
}

static void *free_blocks(void *count)
{
	for (size_t i = 0; i < (size_t)count; i++)
		free(blocks[i]);
	return NULL;
}

static void free_on_another_thread(size_t count)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, free_blocks, (void *)count) || pthread_join(thread, NULL))
		fail("cannot run a thread");
}

static NAMED void hand_over(void)
{
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = malloc(96);
	counted(&sites[HANDED_OVER], blocks[BLOCKS - 1], 96);
}

static NAMED void spike(void)
{
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = malloc(PEAK_BLOCK);
	free_blocks((void *)BLOCKS);
}

static NAMED void survive_failed_realloc(void)
{
	if (realloc(counted(&sites[SURVIVOR], malloc(777), 777), too_much))
		fail("the limit did not hold");
}

static NAMED void be_refused(void)
{
	if (malloc(too_much))
		fail("the limit did not hold");
}

static NAMED void resize_to_nothing(void)
{
	free(realloc(malloc(555), nothing));
}

static void keep_known_blocks(void)
{
	keep_every_other();
	keep_aligned();
	grow();
	hand_over();
	free_on_another_thread(BLOCKS - 1);
	spike();
	resize_to_nothing();
	setrlimit(RLIMIT_AS, &(struct rlimit){ too_much, too_much });
	survive_failed_realloc();
	be_refused();
}

static NAMED void leak_slowly(void)
{
	counted(&sites[LEAK], malloc(100), 100);
}

static NAMED void churn(void)
{
	free(malloc(500));
}

static NAMED void turn_pool_over(size_t slot)
{
	free(blocks[slot]);
	blocks[slot] = malloc(4900);
}

static NAMED void fill_cache(void)
{
	for (int i = 0; i < 1000; i++)
		counted(&sites[CACHE], malloc(50000), 50000);
}

/* NOLINTEND(clang-analyzer-*) */

static void leak_under_churn(uint64_t rounds)
{
	uint64_t random_state = 0;

	fill_cache();
	for (uint64_t round = 0; more_rounds(round, rounds); round++) {
		leak_slowly();
		for (int i = 0; i < 10; i++)
			churn();
		turn_pool_over(next_random(&random_state) % POOL_SIZE);
		/* The work that real programs do between allocations. */
		for (int i = 0; i < 1000; i++)
			next_random(&random_state);
	}
}

int main(int argc, char **argv)
{
	wait_for_go();
	if (argc > 1 && !strcmp(argv[1], "slow"))
		leak_under_churn(number_argument(argc, argv, 2, 0));
	else
		keep_known_blocks();
	print_sites(sites, COUNT_OF(sites));
	wait_for_go();
	return 0;
}
