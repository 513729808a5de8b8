#include "preload/sampler.h"

#include "gctrace/otel_memory.h"

/*
 * The nth gap's mean is n steps, up to 512 KiB after the first GiB. So a small program gets a graph
 * too, and wherever a run stops, its samples are worth three quarters as many equal ones.
 */
#define INTERVAL_STEP UINT64_C(128)
#define MAX_STEPS 4096
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

OTEL_MEMORY_DEFINE_SEMAPHORES;
OTEL_MEMORY_SEMAPHORE(gctrace_resize_semaphore);

static uint64_t fixed_interval;
static unsigned int gaps;
static uint64_t seeds;

void sampler__set_interval(uint64_t interval)
{
	__atomic_store_n(&fixed_interval, interval, __ATOMIC_RELAXED);
	__atomic_store_n(&gaps, 0, __ATOMIC_RELAXED);
}

/* SplitMix64's finalizer. */
static uint64_t mix(uint64_t bits)
{
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

static uint64_t next_interval(void)
{
	uint64_t fixed = __atomic_load_n(&fixed_interval, __ATOMIC_RELAXED);
	unsigned int steps = __atomic_load_n(&gaps, __ATOMIC_RELAXED) + 1;

	if (fixed)
		return fixed;
	return INTERVAL_STEP * (steps < MAX_STEPS ? steps : MAX_STEPS);
}

static void draw(struct sampler_thread *thread)
{
	uint64_t interval = thread->drawn_with = next_interval();

	thread->random_state += GOLDEN_RATIO;
	thread->countdown =
		interval == 1 ? 0 : otel_memory_gap(interval, (uint32_t)mix(thread->random_state));
}

static void start_thread(struct sampler_thread *thread)
{
	/* The address differs between runs, and the count between threads that reuse one stack. */
	thread->random_state =
		mix((uintptr_t)thread + __atomic_add_fetch(&seeds, GOLDEN_RATIO, __ATOMIC_RELAXED));
	draw(thread);
}

void sampler__reseed(uint64_t salt)
{
	seeds = mix(seeds + salt);
	sampler_thread()->countdown = sampler_thread()->drawn_with = 0;
}

void sampler__on_block(const void *block, size_t size)
{
	struct sampler_thread *thread = sampler_thread();
	uint64_t interval;

	if (!thread->drawn_with) {
		start_thread(thread);
		if (sampler__skips(size))
			return;
	}
	interval = thread->drawn_with;
	if (__atomic_load_n(&gaps, __ATOMIC_RELAXED) < MAX_STEPS)
		__atomic_add_fetch(&gaps, 1, __ATOMIC_RELAXED);
	draw(thread);
	if (!block || !otel_memory_is_traced())
		return;
	block_set__add(block);
	otel_memory_alloc(block, size, interval == 1 ? size : otel_memory_weight(interval, size));
}

void sampler__on_free(const void *block)
{
	if (block_set__take(block))
		otel_memory_free(block);
}

static void announce_resize(const void *block)
{
	OTEL_MEMORY_PROBE(gctrace, resize, "8@%0", "r"(block));
}

bool sampler__begin_resize(const void *block)
{
	if (!block_set__take(block))
		return false;
	announce_resize(block);
	return true;
}

void sampler__end_resize(const void *block, bool is_gone)
{
	if (is_gone) {
		otel_memory_free(block);
	} else {
		block_set__add(block);
		announce_resize(NULL);
	}
}
