/* churner THREADS CALLS WORK: each thread replaces blocks of mixed sizes, with WORK steps between.
 */
#include <pthread.h>
#include <stdlib.h>

#include "../workload.h"

#define MAX_THREADS 16
#define KEPT 2048

static struct churner {
	struct site site;
	pthread_t thread;
	void *kept[KEPT];
} churners[MAX_THREADS];
static uint64_t calls, work;
static pthread_barrier_t start;

static NAMED void *churn(void *argument)
{
	struct churner *self = argument;
	uint64_t random = (uint64_t)(self - churners);

	pthread_barrier_wait(&start);
	for (uint64_t call = 0; more_rounds(call, calls); call++) {
		uint64_t draw = next_random(&random);
		size_t size = 8 + (draw >> 32) % (draw % 16 ? 200 : 8000);
		void **slot = &self->kept[(draw >> 8) % KEPT];

		free(*slot);
		*slot = counted(&self->site, malloc(size), size);
		for (uint64_t step = 0; step < work; step++)
			next_random(&random);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	uint64_t threads = number_argument(argc, argv, 1, 1);
	struct site sum = { .function = "churn" };

	calls = number_argument(argc, argv, 2, 0);
	work = number_argument(argc, argv, 3, 0);
	if (threads > MAX_THREADS)
		fail("too many threads");
	pthread_barrier_init(&start, NULL, threads + 1);
	for (uint64_t i = 0; i < threads; i++)
		pthread_create(&churners[i].thread, NULL, churn, &churners[i]);
	wait_for_go();
	pthread_barrier_wait(&start);
	for (uint64_t i = 0; i < threads; i++) {
		pthread_join(churners[i].thread, NULL);
		sum.bytes += churners[i].site.bytes;
		sum.objects += churners[i].site.objects;
	}
	print_sites(&sum, 1);
	return 0;
}
