/* The sampler of the BPF programs, run here against seeded streams of events. */
#include "budget/sampler.h"
#include "measure/weight.h"
#include "unit.h"
#include "util/clock.h"

#define RATE 100.0
#define TICK_NS (100 * NS_PER_MS)

struct run {
	struct sampler sampler;
	unsigned short random[3];
	double samples;
	double bytes;
	double squares;
	double variance;
};

static struct run start(unsigned short seed)
{
	struct run run = { .random = { seed, 1, 2 } };

	sampler__adapt(&run.sampler, RATE);
	return run;
}

static void feed(struct run *run, uint64_t size, int count)
{
	for (int i = 0; i < count; i++) {
		uint64_t interval = sampler__count(&run->sampler, size);
		struct weight weight = sample_weight(size, size, interval);

		if (erand48(run->random) * (double)interval >= (double)size)
			continue;
		run->samples++;
		run->bytes += weight.amount;
		run->squares += weight.amount * weight.amount;
		run->variance += weight.variance;
	}
}

TEST(samples_weigh_about_the_same_wherever_a_run_stops)
{
	for (uint64_t size = 8; size <= 1 << 20; size *= 32) {
		for (int events = 100; events <= 30000; events *= 3) {
			struct run run = start((unsigned short)events);

			feed(&run, size, events);
			assert_true(run.bytes * run.bytes / run.squares > 0.5 * run.samples);
			assert_true(run.samples >= 100 && run.samples <= 100 + 7 * sqrt(events));
		}
	}
}

TEST(two_standard_errors_hold_the_truth)
{
	int held = 0;

	for (unsigned short seed = 0; seed < 200; seed++) {
		struct run run = start(seed);

		feed(&run, 24, 2000);
		feed(&run, 4000, 1000);
		held += fabs(run.bytes - (24 * 2000 + 4000 * 1000)) <= 2 * sqrt(run.variance);
	}
	assert_in_range(held, 180, 199);
}

TEST(a_long_run_settles_at_the_rate)
{
	for (int each_tick = 30; each_tick <= 3000; each_tick *= 10) {
		struct run run = start(1);

		for (int tick = -100; tick < 200; tick++) {
			run.samples = tick ? run.samples : 0;
			feed(&run, 1000, each_tick);
			sampler__steer(&run.sampler, RATE, TICK_NS);
		}
		assert_in_range(run.samples / 20, 0.8 * RATE, 1.25 * RATE);
	}
}

TEST(a_trickle_is_taken_whole_again_after_a_flood)
{
	struct run run = start(1);

	feed(&run, 100000, 20000);
	for (int tick = -2; tick < 20; tick++) {
		run.samples = tick ? run.samples : 0;
		feed(&run, 16, 5);
		sampler__steer(&run.sampler, RATE, TICK_NS);
	}
	assert_int_equal(run.samples, 100);
}

TEST(one_huge_block_does_not_hide_what_follows)
{
	struct run run = start(1);

	feed(&run, 32, 1000);
	feed(&run, 1 << 30, 1);
	run.samples = 0;
	feed(&run, 32, 1000);
	assert_true(run.samples > 50);
}

TEST(a_ring_that_nobody_reads_does_not_overflow)
{
	const uint64_t ring = 16 << 20, sample = 48 << 10;
	unsigned short random[3] = { 3, 1, 2 };
	uint64_t used = 0;

	assert_int_equal(sampler__backoff(ring, ring / 4), 1);
	for (int i = 0; i < 5000; i++)
		used += erand48(random) * (double)sampler__backoff(ring, used) < 1 ? sample : 0;
	assert_in_range(used, ring / 2, ring / 8 * 7 - sample);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_weigh_about_the_same_wherever_a_run_stops),
		cmocka_unit_test(two_standard_errors_hold_the_truth),
		cmocka_unit_test(a_long_run_settles_at_the_rate),
		cmocka_unit_test(a_trickle_is_taken_whole_again_after_a_flood),
		cmocka_unit_test(one_huge_block_does_not_hide_what_follows),
		cmocka_unit_test(a_ring_that_nobody_reads_does_not_overflow),
	};

	return cmocka_run_group_tests_name("sampler", tests, NULL, NULL);
}
