/* entry_points [THREADS [ROUNDS]]: every thread calls every entry point once a round. */
#include "entry_points.h"

#include <pthread.h>
#include <unistd.h>

enum {
	MAX_THREADS = 1024,
	MAX_ENTRY_POINTS = 64,
};

static struct site sites_of_thread[MAX_THREADS][MAX_ENTRY_POINTS];
static pthread_barrier_t barrier;
static uint64_t rounds;

/* Each entry point has sizes of its own, and they reach the allocators' slow paths too. */
static size_t size_for(size_t entry, uint64_t round)
{
	static const size_t units[] = { 1, 7, 130, 5000 };

	return (units[round % COUNT_OF(units)] + entry) * ALIGNMENT;
}

/* Starting and ending a thread may allocate, so both are kept out of the counted part. */
static NAMED void *run_thread(void *argument)
{
	struct site *sites = argument;

	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	for (uint64_t round = 0; round < rounds; round++)
		for (size_t i = 0; i < entry_point_count; i++)
			entry_points[i].call(&sites[i], size_for(i, round));
	pthread_barrier_wait(&barrier);
	for (;;)
		pause();
	return NULL;
}

static void print_totals(uint64_t threads)
{
	struct site totals[MAX_ENTRY_POINTS] = { 0 };

	for (size_t i = 0; i < entry_point_count; i++) {
		totals[i].function = entry_points[i].function;
		for (uint64_t thread = 0; thread < threads; thread++) {
			totals[i].bytes += sites_of_thread[thread][i].bytes;
			totals[i].objects += sites_of_thread[thread][i].objects;
		}
	}
	print_sites(totals, entry_point_count);
}

int main(int argc, char **argv)
{
	uint64_t threads = number_argument(argc, argv, 1, 1);

	rounds = number_argument(argc, argv, 2, 4);
	if (threads > MAX_THREADS || entry_point_count > MAX_ENTRY_POINTS)
		fail("too many threads or entry points");
	pthread_barrier_init(&barrier, NULL, threads + 1);
	for (uint64_t i = 0; i < threads; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, run_thread, sites_of_thread[i]))
			fail("cannot start a thread");
	}
	pthread_barrier_wait(&barrier);
	wait_for_go();
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	print_totals(threads);
	_exit(0);
}
