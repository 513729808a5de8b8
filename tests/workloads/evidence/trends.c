/*
 * trends SHAPE: for two seconds, and beside churn, keeps blocks in a way that is no leak: "steady",
 * "cache", "table" or "sawtooth". Or it leaks by a "buffer" that grows, or by "mmap". Or it
 * frees by a "bypass" of whatever is preloaded, and so seems to leak.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "../workload.h"

enum {
	ROUNDS = 2000,
	ROUND_NS = 1000000,
	BLOCK_SIZE = 16384,
	TABLE_SIZE = 100,
	TOOTH = 300,
};

static void *blocks[ROUNDS];

static NAMED void replace(size_t slot, size_t size)
{
	blocks[slot] = realloc(blocks[slot], size);
	if (!blocks[slot])
		fail("out of memory");
	memset((char *)blocks[slot] + size - BLOCK_SIZE, 1, BLOCK_SIZE);
}

static void empty(void)
{
	for (size_t i = 0; i < TOOTH; i++) {
		free(blocks[i]);
		blocks[i] = NULL;
	}
}

/* A block that no sampler sees takes each one's address, so no reuse of that gives it away. */
static NAMED void bypass(size_t round)
{
	void *libc = dlopen("libc.so.6", RTLD_NOW);
	void *(*own_malloc)(size_t size) = dlsym(libc, "malloc");
	void (*own_free)(void *block) = dlsym(libc, "free");
	void *block = malloc(4 * (size_t)BLOCK_SIZE);

	own_free(block);
	do
		blocks[round] = own_malloc(16);
	while (blocks[round] && blocks[round] != block);
}

static void keep(const char *shape, size_t round, uint64_t *random_state)
{
	if (!strcmp(shape, "cache") && round < ROUNDS * 2 / 5) {
		replace(round, BLOCK_SIZE);
	} else if (!strcmp(shape, "table")) {
		replace(next_random(random_state) % TABLE_SIZE, BLOCK_SIZE);
	} else if (!strcmp(shape, "sawtooth")) {
		if (round % TOOTH == 0)
			empty();
		replace(round % TOOTH, BLOCK_SIZE);
	} else if (!strcmp(shape, "buffer") && round % 50 == 0) {
		replace(0, (round + 1) * BLOCK_SIZE);
	} else if (!strcmp(shape, "bypass")) {
		bypass(round);
	} else if (!strcmp(shape, "mmap") && round % 4 == 0) {
		blocks[round] = mmap(NULL, 4096, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	}
}

int main(int argc, char **argv)
{
	uint64_t random_state = 0;

	wait_for_go();
	for (size_t round = 0; round < ROUNDS; round++) {
		keep(argc > 1 ? argv[1] : "steady", round, &random_state);
		for (int i = 0; i < 20; i++)
			free(malloc(5000));
		nanosleep(&(struct timespec){ .tv_nsec = ROUND_NS }, NULL);
	}
	return 0;
}
