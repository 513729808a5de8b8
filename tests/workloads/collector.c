/*
 * collector [SHORT_PAUSES [LONG_PAUSES]]: a collector and an arena that gctrace does not know.
 *
 * Each pause is timed from inside and from outside its probe points, so whatever else the machine
 * does, a tracer's figure must lie between the two.
 */
#include <inttypes.h>
#include <time.h>

#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */
#include <sys/sdt.h>

#include "workload.h"

#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short

SEMAPHORE toy_gc_start_semaphore;
SEMAPHORE toy_gc_done_semaphore;

struct arena {
	char space[4096];
	size_t used;
};

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static NAMED void *arena_take(struct arena *arena, size_t size)
{
	if (arena->used + size > sizeof(arena->space))
		arena->used = 0;
	arena->used += size;
	return arena->space + arena->used - size;
}

static NAMED void stop_world(void)
{
	if (toy_gc_start_semaphore)
		DTRACE_PROBE(toy, gc_start);
}

static NAMED void start_world(void)
{
	if (toy_gc_done_semaphore)
		DTRACE_PROBE(toy, gc_done);
}

static NAMED uint64_t collect(uint64_t length_ns)
{
	stop_world();

	uint64_t start = now_ns();
	uint64_t elapsed = 0;

	while (elapsed < length_ns)
		elapsed = now_ns() - start;
	start_world();
	return elapsed;
}

#ifdef __x86_64__
/* Never called, so it needs no AVX. */
__asm__(".pushsection .text\n"
	".type store_vector, @function\n"
	"store_vector: vmovdqu %xmm0, (%rdi)\n ret\n"
	".size store_vector, . - store_vector\n"
	".popsection");
#endif

static void timed_pause(uint64_t length_ns)
{
	uint64_t start = now_ns();
	uint64_t inside = collect(length_ns);

	print("{\"at_least_ns\": %" PRIu64 ", \"at_most_ns\": %" PRIu64 "}\n", inside,
	      now_ns() - start);
}

static NAMED void cause_short_pause(uint64_t round)
{
	timed_pause(1000 + round % 20 * 1000);
}

static NAMED void cause_long_pause(uint64_t round)
{
	timed_pause(50000000 + round * 5000000);
}

static NAMED void fill_arena(struct site *site)
{
	static struct arena arena;

	for (size_t size = 1; size <= 200; size++)
		counted(site, arena_take(&arena, size), size);
}

int main(int argc, char **argv)
{
	struct site site = { .function = "fill_arena" };
	uint64_t short_pauses = number_argument(argc, argv, 1, 200);
	uint64_t long_pauses = number_argument(argc, argv, 2, 3);

	wait_for_go();
	fill_arena(&site);
	/* The long ones come first, where a timeline that drops the oldest would lose them. */
	for (uint64_t round = 0; round < long_pauses; round++)
		cause_long_pause(round);
	for (uint64_t round = 0; round < short_pauses; round++)
		cause_short_pause(round);
	print_sites(&site, 1);
	return 0;
}
