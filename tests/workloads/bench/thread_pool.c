/* thread_pool THREADS BUSY REQUESTS: BUSY of the threads share the requests, and the others wait.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../workload.h"

#define STACK_BYTES (128 << 10)
#define BLOCKS_IN_REQUEST 100
#define WORK_FOR_BLOCK 500

static pthread_barrier_t start, end;
static uint64_t requests_each;

static NAMED void serve_request(uint64_t *random)
{
	for (int i = 0; i < BLOCKS_IN_REQUEST; i++) {
		size_t size = 16 + next_random(random) % 500;
		void *block = malloc(size);

		if (!block)
			fail("out of memory");
		memset(block, 0, size);
		for (int step = 0; step < WORK_FOR_BLOCK; step++)
			next_random(random);
		free(block);
	}
}

static void *serve(void *unused)
{
	uint64_t random = (uint64_t)gettid();

	pthread_barrier_wait(&start);
	for (uint64_t i = 0; i < requests_each; i++) {
		serve_request(&random);
		/* As if for the next request to arrive. */
		usleep(100);
	}
	pthread_barrier_wait(&end);
	return unused;
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	uint64_t threads = number_argument(argc, argv, 1, 0);
	uint64_t busy = number_argument(argc, argv, 2, 0);
	pthread_attr_t attributes;
	pthread_t thread;

	if (!busy || busy > threads)
		fail("usage: thread_pool THREADS BUSY REQUESTS");
	requests_each = (number_argument(argc, argv, 3, 0) + busy - 1) / busy;
	pthread_barrier_init(&start, NULL, busy + 1);
	pthread_barrier_init(&end, NULL, busy + 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	for (uint64_t i = 0; i < threads; i++)
		if (pthread_create(&thread, &attributes, i < busy ? serve : idle, NULL))
			fail("cannot start a thread");
	wait_for_go();
	pthread_barrier_wait(&start);
	pthread_barrier_wait(&end);
	print("{\"done\": true}\n");
	return 0;
}
