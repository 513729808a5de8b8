/* boehm_sites SCENE ROUNDS THREADS [quiet]: with `quiet`, the collector has no event callback. */
#define GC_THREADS
#include <gc/gc.h>
#include <gc/gc_mark.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../workload.h"

#define ROUNDS_PER_PART 20
#define MAX_THREADS 8
#define KEPT_OBJECTS 200000
#define LONG_RUN 20 /* of neighbours that live or die together */

static void *volatile last;
static void **volatile kept;
static uint64_t rounds, stops, stopped_ns, stop_began_ns;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void on_event(GC_EventType event)
{
	if (event == GC_EVENT_PRE_STOP_WORLD)
		stop_began_ns = now_ns();
	if (event == GC_EVENT_POST_START_WORLD) {
		stopped_ns += now_ns() - stop_began_ns;
		stops++;
	}
}

/* The collector adds a byte to each size, for pointers past the end. */
NAMED static void three(uint64_t count)
{
	for (uint64_t i = 0; i < 3 * count; i++)
		last = GC_malloc(63);
}

NAMED static void one(uint64_t count)
{
	for (uint64_t i = 0; i < 2 * count; i++)
		last = GC_malloc(31);
}

static void *shares(void *unused)
{
	uint64_t random = 1;

	for (uint64_t i = 0; i < rounds; i++) {
		uint64_t count = 1 + next_random(&random) % 200;

		three(count);
		one(count);
	}
	return unused;
}

enum {
	MEDIUM,
	LARGE,
	OFF_PAGE,
	UNCOLLECTABLE,
	OWN_KIND,
};

static struct site sites[] = { { .function = "medium" },
			       { .function = "large" },
			       { .function = "off_page" },
			       { .function = "uncollectable" },
			       { .function = "own_kind" } };

/* At the size that the collector has rounded it to. */
static void *tally(int site, void *block)
{
	return counted(&sites[site], block, GC_size(block));
}

NAMED static void medium(void)
{
	for (int i = 0; i < 64; i++)
		last = tally(MEDIUM, GC_malloc_atomic(1023));
}

NAMED static void large(void)
{
	last = tally(LARGE, GC_malloc_atomic(65535));
}

NAMED static void off_page(void)
{
	last = tally(OFF_PAGE, GC_malloc_ignore_off_page(65535));
}

NAMED static void uncollectable(void)
{
	for (int i = 0; i < 64; i++)
		GC_free(tally(UNCOLLECTABLE, GC_malloc_uncollectable(1024)));
}

NAMED static void own_kind(int kind)
{
	for (int i = 0; i < 64; i++)
		last = tally(OWN_KIND, GC_generic_malloc(1023, kind));
}

/* Waits after each ROUNDS_PER_PART, for a reader that wants the stack of every call. */
static void *sizes(void *unused)
{
	int kind = (int)GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 0, 0);

	for (uint64_t i = 0; i < rounds; i++) {
		if (i && i % ROUNDS_PER_PART == 0)
			wait_for_go();
		medium();
		large();
		off_page();
		uncollectable();
		own_kind(kind);
	}
	return unused;
}

/* Leaves the blocks of one()'s size three quarters full, and gives a collection work to do. */
static void fragment(int run)
{
	uint64_t random = 2;
	int keeps = 0;

	kept = GC_malloc(KEPT_OBJECTS * sizeof(*kept));
	for (int i = 0; i < KEPT_OBJECTS; i++)
		kept[i] = GC_malloc(31);
	for (int i = 0; i < KEPT_OBJECTS; i++) {
		keeps = i % run ? keeps : next_random(&random) % 4 != 0;
		kept[i] = keeps ? kept[i] : NULL;
	}
	GC_gcollect();
}

static void *external(void *unused)
{
	for (uint64_t i = 0; i < rounds; i++) {
		GC_stop_world_external();
		GC_start_world_external();
	}
	return unused;
}

static void *(*scene_named(const char *name))(void *)
{
	if (!strcmp(name, "sizes"))
		return sizes;
	return strcmp(name, "external") ? shares : external;
}

/* The parent ends with the child. */
static void go_on_in_child(void)
{
	int status;

	if (fork() == 0)
		return;
	_exit(wait(&status) < 0 || status);
}

int main(int argc, char **argv)
{
	uint64_t threads = number_argument(argc, argv, 3, 1), bytes, collections;
	pthread_t started[MAX_THREADS];

	if (argc < 2 || threads > MAX_THREADS)
		fail("usage: boehm_sites SCENE ROUNDS THREADS [quiet]");
	rounds = number_argument(argc, argv, 2, 1000);
	GC_set_handle_fork(1);
	GC_INIT();
	fragment(strcmp(argv[1], "runs") ? 1 : LONG_RUN);
	if (!strcmp(argv[1], "fork"))
		go_on_in_child();
	if (argc < 5)
		GC_set_on_collection_event(on_event);
	bytes = GC_get_total_bytes();
	collections = GC_get_gc_no();
	wait_for_go();

	for (uint64_t i = 1; i < threads; i++) {
		if (pthread_create(&started[i], NULL, scene_named(argv[1]), NULL))
			fail("cannot start a thread");
	}
	scene_named(argv[1])(NULL);
	for (uint64_t i = 1; i < threads; i++)
		pthread_join(started[i], NULL);
	print("{\"bytes\": %" PRIu64 ", \"collections\": %" PRIu64 ", \"stops\": %" PRIu64
	      ", \"stopped_ns\": %" PRIu64 "}\n",
	      GC_get_total_bytes() - bytes, GC_get_gc_no() - collections, stops, stopped_ns);
	print_sites(sites, COUNT_OF(sites));
	wait_for_go();
	return 0;
}
