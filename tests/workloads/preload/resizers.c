/* Threads that move blocks with realloc, each taking the places that the others have just left. */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

#include "../workload.h"

enum {
	THREADS = 4,
	ROUNDS = 300,
	SMALL = 2000,
	LARGE = 5000
};

static struct site sites[THREADS];

static NAMED void *move_blocks(void *site)
{
	/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the blocks are kept. */
	for (int i = 0; i < ROUNDS; i++) {
		void *moving = malloc(SMALL);

		counted(site, malloc(SMALL), SMALL);
		counted(site, realloc(moving, LARGE), LARGE);
	}
	/* NOLINTEND(clang-analyzer-unix.Malloc) */
	return NULL;
}

int main(void)
{
	struct site sum = { .function = "move_blocks" };
	pthread_t threads[THREADS];

	mallopt(M_ARENA_MAX, 1);
	wait_for_go();
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, move_blocks, &sites[i]);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		sum.bytes += sites[i].bytes;
		sum.objects += sites[i].objects;
	}
	print_sites(&sum, 1);
	return 0;
}
