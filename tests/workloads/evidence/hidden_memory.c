/*
 * hidden_memory HOW: touches 64 MiB of new memory, beside a little malloc, and ends at once.
 * The first four ways are those of an allocator of its own; the rest are ordinary.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../workload.h"

enum {
	CHUNKS = 64,
	CHUNK_SIZE = 1 << 20,
};

static pthread_barrier_t all_started;
static char *reserved;

static void *map(size_t size, int protection, int flags)
{
	void *memory = mmap(NULL, size, protection, flags | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		fail("out of memory");
	return memory;
}

static void *use_stack(void *unused)
{
	char stack[CHUNK_SIZE];

	memset(stack, 1, sizeof(stack));
	pthread_barrier_wait(&all_started);
	return unused;
}

static void *new_chunk(const char *how, size_t number)
{
	if (!strcmp(how, "mmap"))
		return map(CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	if (!strcmp(how, "shared"))
		return map(CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED);
	if (!strcmp(how, "brk"))
		return sbrk(CHUNK_SIZE);
	if (!strcmp(how, "reserved"))
		return reserved + number * CHUNK_SIZE;
	if (!strcmp(how, "code"))
		return map(CHUNK_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE);
	return malloc(CHUNK_SIZE);
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "malloc";
	pthread_t thread;

	reserved = map((size_t)CHUNKS * CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	pthread_barrier_init(&all_started, NULL, CHUNKS + 1);
	wait_for_go();
	for (size_t i = 0; i < CHUNKS; i++) {
		if (strcmp(how, "threads") != 0)
			memset(new_chunk(how, i), 1, CHUNK_SIZE);
		else if (pthread_create(&thread, NULL, use_stack, NULL))
			fail("cannot start a thread");
		if (argc > 2)
			free(malloc(10000));
	}
	wait_for_go();
	return 0;
}
