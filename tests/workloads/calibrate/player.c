/*
 * Plays scripts of allocations for `make calibrate`. The players in other languages do the same.
 *
 * A script is one line of integers: THREADS MILLISECONDS, and then SITE COUNT WORK PAUSE for each
 * step. A step allocates COUNT times at one site, with WORK rounds of computing before each, and
 * sleeps for PAUSE ms. The sites are small, medium, large, and one that keeps about 4 KB for good.
 *
 * The player reads a script, prints {"ready": true}, and waits for a line. Each thread then goes
 * round the steps, from a place of its own, until the time is up. The answer is
 * {"bytes": TOTAL, "sites": [...]}, and another script may follow. A site's figure is its bytes
 * or, where the total is a runtime's own count, how often it allocated.
 *
 * Lap N begins at step N * 997 modulo (1 + a quarter of the steps). If all laps were alike, a long
 * random script would be periodic too, and a nursery would end at the same few steps in each.
 */
#ifdef WITH_BOEHM
#define GC_THREADS
#include <gc/gc.h>
#endif
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "../workload.h"

#define MAX_STEPS 100000
#define MAX_THREADS 8
#define POOL_BLOCKS 1024
#define TABLE_WORDS 32768
#define LEAKED_SIZE 4096

enum {
	SMALL,
	MEDIUM,
	LARGE,
	LEAK,
	SITES
};

struct step {
	uint64_t site, count, work, pause_ms;
};

struct player {
	pthread_t thread;
	size_t first_step;
	uint64_t random;
	uint64_t sites[SITES];
	void *kept;
	void *pool[POOL_BLOCKS];
	uint32_t table[TABLE_WORDS];
};

static struct step steps[MAX_STEPS];
static struct player players[MAX_THREADS];
static uint64_t step_count, thread_count, length_ms, deadline_ms;

#ifdef WITH_BOEHM
#define allocate GC_malloc
#define release(block) (void)(block)
/* The collector rounds sizes up, so each site keeps to one. */
#define size_between(player, low, high) (((low) + (high)) / 2 - 9)
#define tally(size) 1
#else
#define allocate malloc
#define release free
#define size_between(player, low, high) ((low) + next_random(&(player)->random) % ((high) - (low)))
#define tally(size) (size)
#endif

static inline __attribute__((always_inline)) void **take(struct player *player, int site,
							 size_t size)
{
	void **block = allocate(size);

	if (!block)
		fail("out of memory");
	*block = NULL;
	player->sites[site] += tally(size);
	return block;
}

static void replace(struct player *player, void *block)
{
	void **slot = &player->pool[next_random(&player->random) % POOL_BLOCKS];

	release(*slot);
	*slot = block;
}

static NAMED void site_small(struct player *player)
{
	replace(player, take(player, SMALL, size_between(player, 16, 128)));
}

static NAMED void site_medium(struct player *player)
{
	replace(player, take(player, MEDIUM, size_between(player, 256, 2048)));
}

static NAMED void site_large(struct player *player)
{
	replace(player, take(player, LARGE, size_between(player, 16384, 65536)));
}

static NAMED void site_leak(struct player *player)
{
	void **block = take(player, LEAK, LEAKED_SIZE);

	*block = player->kept;
	player->kept = block;
}

/* Loads, stores and branches that depend on each other, which a trap leaves cold. */
static void compute(struct player *player, uint64_t rounds)
{
	uint32_t word = 0;

	for (uint64_t i = 0; i < rounds; i++) {
		uint32_t *cell =
			&player->table[(word + next_random(&player->random)) % TABLE_WORDS];

		word = *cell;
		if (word & 1)
			*cell = word * 3 + 1;
		else
			*cell = word / 2 + (uint32_t)i;
	}
}

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void *play(void *argument)
{
	static void (*const sites[])(struct player *) = { site_small, site_medium, site_large,
							  site_leak };
	struct player *player = argument;

	for (size_t at = player->first_step, laps = 0; now_ms() < deadline_ms;) {
		const struct step *step = &steps[at];

		for (uint64_t i = 0; i < step->count; i++) {
			compute(player, step->work);
			sites[step->site](player);
		}
		if (step->pause_ms)
			usleep(step->pause_ms * 1000);
		if (++at == step_count)
			at = ++laps * 997 % (1 + step_count / 4);
	}
	return NULL;
}

/* Returns the character after it. */
static int read_number(uint64_t *number)
{
	int next;

	for (*number = 0; (next = getchar()) >= '0' && next <= '9';)
		*number = *number * 10 + (uint64_t)(next - '0');
	return next;
}

static bool read_script(void)
{
	if (read_number(&thread_count) == EOF)
		return false;

	int next = read_number(&length_ms);

	for (step_count = 0; next == ' ' && step_count < MAX_STEPS; step_count++) {
		struct step *step = &steps[step_count];

		read_number(&step->site);
		read_number(&step->count);
		read_number(&step->work);
		next = read_number(&step->pause_ms);
		if (step->site >= SITES)
			fail("no such site");
	}
	if (next != '\n' || !step_count || !thread_count || thread_count > MAX_THREADS)
		fail("bad script");
	return true;
}

static void play_in_threads(uint64_t sites[SITES])
{
	deadline_ms = now_ms() + length_ms;
	for (size_t i = 0; i < thread_count; i++) {
		players[i].first_step = i * step_count / thread_count;
		players[i].random += i;
		if (i && pthread_create(&players[i].thread, NULL, play, &players[i]))
			fail("cannot start a thread");
	}
	play(&players[0]);
	for (size_t i = 0; i < thread_count; i++) {
		if (i)
			pthread_join(players[i].thread, NULL);
		for (int site = 0; site < SITES; site++) {
			sites[site] += players[i].sites[site];
			players[i].sites[site] = 0;
		}
	}
}

int main(void)
{
	static char input[BUFSIZ];

	setvbuf(stdin, input, _IOFBF, sizeof(input));
#ifdef WITH_BOEHM
	GC_INIT();
#endif
	while (read_script()) {
		uint64_t sites[SITES] = { 0 }, bytes;

		print("{\"ready\": true}\n");
		read_number(&bytes);
#ifdef WITH_BOEHM
		bytes = GC_get_total_bytes();
		play_in_threads(sites);
		bytes = GC_get_total_bytes() - bytes;
#else
		play_in_threads(sites);
		bytes = sites[SMALL] + sites[MEDIUM] + sites[LARGE] + sites[LEAK];
#endif
		print("{\"bytes\": %" PRIu64 ", \"sites\": [%" PRIu64 ", %" PRIu64 ", %" PRIu64
		      ", %" PRIu64 "]}\n",
		      bytes, sites[SMALL], sites[MEDIUM], sites[LARGE], sites[LEAK]);
	}
	return 0;
}
