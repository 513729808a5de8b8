/*
 * turmoil PLUGIN: until SIGTERM, 16 threads each allocate, fork, load the plugin, signal one
 * another, sleep and compute, in a random order, and check every result.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../workload.h"
#include "registers.h"

enum {
	THREADS = 16,
	SLOTS = 1024,
	CHILD_STATUS = 42
};

struct block {
	size_t size;
	uint8_t bytes[];
};

static const char *plugin_path;
static pthread_t threads[THREADS];
static pthread_barrier_t together;
static struct block *slots[SLOTS];
static uint64_t signals_sent, signals_taken, chores;

static void count(uint64_t *counter)
{
	__atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
}

static void check_bytes(const uint8_t *bytes, size_t size, uint8_t value)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] != value)
			fail("a block has changed");
	}
}

/* Blocks go from thread to thread, and outlive an injection or come from before it. */
static void allocate(uint64_t *seed)
{
	for (int i = 0; i < 200; i++) {
		struct block **slot = &slots[next_random(seed) % SLOTS];
		struct block *block = __atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL);
		size_t size = next_random(seed) % 600, whole = sizeof(*block) + size;

		if (block)
			check_bytes(block->bytes, block->size, (uint8_t)block->size);
		if (i % 4) {
			free(block);
			block = i % 4 == 1   ? malloc(whole)
				: i % 4 == 2 ? calloc(1, whole)
					     : aligned_alloc(64, whole);
		} else {
			block = realloc(block, whole);
		}
		if (!block)
			fail("out of memory");
		block->size = size;
		memset(block->bytes, (uint8_t)size, size);
		free(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
	}
}

static void fork_child(uint64_t *seed)
{
	pid_t child = fork();
	int status;

	if (!child) {
		allocate(seed);
		_exit(CHILD_STATUS);
	}
	if (child < 0 || waitpid(child, &status, 0) != child ||
	    status != W_EXITCODE(CHILD_STATUS, 0))
		fail("a child went wrong");
}

static void load_plugin(uint64_t *seed)
{
	void *plugin = dlopen(plugin_path, next_random(seed) % 2 ? RTLD_LAZY : RTLD_NOW);
	uint8_t *block;

	if (!plugin)
		fail(dlerror());
	block = ((void *(*)(size_t))dlsym(plugin, "allocate_in_plugin"))(5000);
	check_bytes(block, 5000, 0);
	free(block);
	dlclose(plugin);
}

static void take_signal(int number)
{
	(void)number;
	count(&signals_taken);
}

static void send_signal(uint64_t *seed)
{
	if (!pthread_kill(threads[next_random(seed) % THREADS], SIGRTMIN))
		count(&signals_sent);
}

static void compute(uint64_t *seed)
{
	spin_and_check(next_random(seed), 500000);
}

/* A sleeping thread is borrowed first, so in every other second there is none. */
static void doze(uint64_t *seed)
{
	struct timespec length = { 0, (long)(next_random(seed) % 20000000) };
	sigset_t all, own;

	if (time(NULL) % 2)
		return;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &own);
	if (nanosleep(&length, NULL))
		fail("a sleep was cut short");
	pthread_sigmask(SIG_SETMASK, &own, NULL);
}

static void *work(void *number)
{
	static void (*const kinds[])(
		uint64_t * seed) = { allocate,	  allocate,    allocate, fork_child, load_plugin,
				     send_signal, send_signal, compute,	 compute,    doze };
	uint64_t seed = (uintptr_t)number;
	sigset_t mask;

	pthread_barrier_wait(&together);
	while (more_rounds(0, 0)) {
		kinds[next_random(&seed) % COUNT_OF(kinds)](&seed);
		count(&chores);
		pthread_sigmask(SIG_BLOCK, NULL, &mask);
		if (sigismember(&mask, SIGRTMIN))
			fail("signals were left blocked");
	}
	pthread_barrier_wait(&together);
	/* A signal that is pending is taken on the way out of any system call. */
	getppid();
	return NULL;
}

int main(int argc, char **argv)
{
	plugin_path = argv[argc - 1];
	sigaction(SIGRTMIN,
		  &(struct sigaction){ .sa_handler = take_signal, .sa_flags = SA_RESTART }, NULL);
	pthread_barrier_init(&together, NULL, THREADS);
	threads[0] = pthread_self();
	for (uintptr_t i = 1; i < THREADS; i++) {
		if (pthread_create(&threads[i], NULL, work, (void *)i))
			fail("cannot start a thread");
	}
	wait_for_go();
	work(NULL);
	for (int i = 1; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	if (signals_taken != signals_sent)
		fail("a signal was lost or doubled");
	print("{\"chores\": %lu, \"signals\": %lu}\n", chores, signals_taken);
	return 0;
}
