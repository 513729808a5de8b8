/*
 * Forks a child for each request, while threads come, allocate and go, and a timer's signals
 * arrive. Every block is checked, and each answer depends on its request alone.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../workload.h"

enum {
	REQUESTS = 20,
	THREADS = 2,
	BLOCKS = 50
};

static pthread_key_t farewell;
static bool is_done;

static uint64_t digest(uint64_t seed)
{
	uint64_t sum = 0;

	for (int i = 0; i < BLOCKS; i++) {
		size_t size = 1 + next_random(&seed) % 5000;
		unsigned char *block = calloc(1, size), *grown;

		if (!block || block[size - 1])
			fail("calloc gave no clean block");
		memset(block, i, size);
		grown = realloc(block, 2 * size);
		if (!grown || grown[size - 1] != i)
			fail("realloc lost the contents");
		sum += size * grown[0];
		free(grown);
	}
	return sum;
}

static void allocate_at_thread_exit(void *block)
{
	free(block);
	digest(1);
}

static void *work_briefly(void *unused)
{
	pthread_setspecific(farewell, malloc(100));
	digest(2);
	return unused;
}

static void *start_threads(void *unused)
{
	pthread_t thread;

	while (!__atomic_load_n(&is_done, __ATOMIC_RELAXED)) {
		if (pthread_create(&thread, NULL, work_briefly, NULL) || pthread_join(thread, NULL))
			fail("cannot run a thread");
		usleep(1000);
	}
	return unused;
}

/* The one call that every allocator allows in a handler. */
static void on_timer(int number)
{
	(void)number;
	free(NULL); /* NOLINT(bugprone-signal-handler, cert-sig30-c) */
}

static uint64_t serve(uint64_t request)
{
	uint64_t answer;
	char *inherited = strdup("made by the parent");
	int ends[2], status;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || (child = fork()) < 0)
		fail("cannot fork");
	if (!child) {
		answer = digest(request) + strlen(inherited);
		free(inherited);
		_exit(write(ends[1], &answer, sizeof(answer)) != sizeof(answer));
	}
	close(ends[1]);
	if (read(ends[0], &answer, sizeof(answer)) != sizeof(answer) ||
	    waitpid(child, &status, 0) != child || status)
		fail("a child failed");
	close(ends[0]);
	free(inherited);
	return answer;
}

int main(void)
{
	struct sigaction action = { .sa_handler = on_timer, .sa_flags = SA_RESTART };
	pthread_t threads[THREADS];

	pthread_key_create(&farewell, allocate_at_thread_exit);
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, start_threads, NULL);
	for (uint64_t request = 0; request < REQUESTS; request++)
		print("%llu\n", (unsigned long long)serve(request));
	__atomic_store_n(&is_done, true, __ATOMIC_RELAXED);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
