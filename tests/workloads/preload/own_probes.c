/*
 * An arena that carries the otel_memory probes. It hands out addresses, and no memory.
 *
 * own_probes KEPT SIZE MEAN [RETURNED]: keeps some blocks, and takes others only to give them back.
 */
#include <unistd.h>

#include "../workload.h"
#include "gctrace/otel_memory.h"

/* Of samples, so that the tracer keeps up. */
#define PAUSE_EVERY 64
#define PAUSE_US 1000

OTEL_MEMORY_DEFINE_SEMAPHORES;

struct block {
	uintptr_t address;
	bool is_sampled;
};

static uint64_t mean, countdown, random_state, samples;
static uintptr_t top = 1 << 20;

static NAMED struct block arena_take(size_t size)
{
	struct block block = { .address = top };

	top += size;
	if (size < countdown) {
		countdown -= size;
		return block;
	}
	countdown = otel_memory_gap(mean, (uint32_t)next_random(&random_state));
	block.is_sampled = otel_memory_is_traced();
	if (block.is_sampled)
		otel_memory_alloc(block.address, size, otel_memory_weight(mean, size));
	if (++samples % PAUSE_EVERY == 0)
		usleep(PAUSE_US);
	return block;
}

static NAMED void keep(struct site *site, size_t size)
{
	counted(site, (void *)arena_take(size).address, size);
}

static NAMED void give_back(size_t size)
{
	struct block block = arena_take(size);

	if (block.is_sampled)
		otel_memory_free(block.address);
}

int main(int argc, char **argv)
{
	struct site sites[] = { { .function = "keep" }, { .function = "give_back" } };
	uint64_t blocks = number_argument(argc, argv, 1, 100);
	size_t size = number_argument(argc, argv, 2, 100);
	uint64_t returned = number_argument(argc, argv, 4, blocks);

	mean = number_argument(argc, argv, 3, 1);
	wait_for_go();
	for (uint64_t i = 0; i < blocks; i++) {
		keep(&sites[0], size);
		if (i < returned)
			give_back(size);
	}
	print_sites(sites, COUNT_OF(sites));
	return 0;
}
