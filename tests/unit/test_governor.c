/* The budget and the burst estimator, against simulated processes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "trace/estimate.h"
#include "trace/governor.h"
#include "util/clock.h"

#define BUDGET 0.02
#define TICK_NS (100 * NS_PER_MS)
#define TRAP_NS 1500.0

/* How many ticks a heap lasts on every call, if it makes a clump of calls every so many ticks. */
static int ticks_until_evicted(double calls, int every, int limit)
{
	struct governor governor;

	governor__init(&governor, BUDGET);
	for (int tick = 1; tick < limit; tick++) {
		double spent = tick % every ? 0 : calls * TRAP_NS;

		governor__pay_counting(&governor, spent);
		governor__earn(&governor, TICK_NS, 0);
		if (governor__evicts(&governor, spent, TICK_NS, 1))
			return tick;
	}
	return limit;
}

static void quiet_and_clumpy_heaps_stay_on_every_call(void **state)
{
	(void)state;
	assert_int_equal(ticks_until_evicted(1000, 1, 1000), 1000);
	assert_int_equal(ticks_until_evicted(50000, 50, 1000), 1000);
	assert_in_range(ticks_until_evicted(10000, 1, 1000), 2, 5);
}

static void slow_paths_ride_out_a_clump_but_not_a_flood(void **state)
{
	const double clump_ns = 15000 * TRAP_NS;
	struct governor governor;
	double overrun_ns = 0;
	int ticks = 1;

	(void)state;
	governor__init(&governor, BUDGET);
	governor__pay_counting(&governor, governor.credit_ns);
	assert_false(governor__evicts_slowly(&governor, &overrun_ns, clump_ns, TICK_NS, 1));
	assert_false(governor__evicts_slowly(&governor, &overrun_ns, 0, 2 * NS_PER_S, 1));
	while (ticks < 100 &&
	       !governor__evicts_slowly(&governor, &overrun_ns, clump_ns, TICK_NS, 1))
		ticks++;
	assert_in_range(ticks, 2, 3);
}

static void costly_stacks_come_more_seldom(void **state)
{
	struct governor governor;
	double usual;

	(void)state;
	governor__init(&governor, BUDGET);
	usual = governor__sample_rate(&governor, 0);
	assert_true(governor__sample_rate(&governor, 20000) == usual);
	assert_true(governor__sample_rate(&governor, 80000) == usual / 2);
	assert_true(governor__sample_rate(&governor, 1e9) > usual / 4);
}

static void windows_of_any_cost_stay_within_the_budget(void **state)
{
	static const double costs_ns[] = { 1e6, 3e6, 2e7, 2e8 };
	const uint64_t length_ns = 600 * NS_PER_S;

	(void)state;
	for (size_t i = 0; i < sizeof(costs_ns) / sizeof(*costs_ns); i++) {
		struct governor governor;
		double spent = 0;

		governor__init(&governor, BUDGET);
		for (uint64_t now = 0, gap; now < length_ns; now += gap) {
			double cost = governor__allows_window(&governor) ? costs_ns[i] : 0;

			gap = governor__window_gap_ns(&governor);
			governor__pay_bursts(&governor, cost);
			governor__earn(&governor, gap, gap / 2);
			spent += cost;
		}
		/* The target runs half of the time, and the budget is a share of that. */
		assert_in_range(spent / ((double)length_ns / 2) * 1e4, 150, 200);
	}
}

/* A lane of calls that are `work_ns` apart, each with its echo. */
static struct lane_tally lane_of(uint64_t calls, double work_ns)
{
	return (struct lane_tally){
		.hits = 2 * calls,
		.objects = calls,
		.bytes = calls * 64,
		.echoes = calls,
		.echo_ns = (uint64_t)((double)calls * TRAP_NS),
		.gaps = calls - 1,
		.gap_ns = (uint64_t)((double)(calls - 1) * (TRAP_NS + work_ns)),
	};
}

static void a_dense_thread_is_not_diluted_by_a_sparse_one(void **state)
{
	const struct lane_tally lanes[] = { lane_of(125, 1000), { .pending_ns = 500000 } };
	struct burst_estimate estimate = { .trap_ns = 2 * TRAP_NS };
	struct estimated_totals totals;
	double factors[2];

	(void)state;
	for (int window = 0; window < 20; window++) {
		assert_true(burst_estimate__add(&estimate, lanes, 2, 1e8, factors));
		assert_int_equal(burst_estimate__totals(&estimate, estimate.cpu_ns, &totals),
				 window >= 7);
	}
	/* One of two threads made a call each microsecond of its one second. */
	assert_in_range(totals.objects, 900000, 1100000);
	assert_in_range(totals.bytes / totals.objects, 63, 64);
}

static void windows_that_show_nothing_give_no_total(void **state)
{
	struct lane_tally asleep = { .pending_ns = 1000 }, unechoed = lane_of(200, 30);
	struct burst_estimate estimate = { .trap_ns = TRAP_NS };
	struct estimated_totals totals;
	double factor;

	(void)state;
	unechoed.echoes = unechoed.echo_ns = 0;
	for (int window = 0; window < 20; window++) {
		assert_false(burst_estimate__add(&estimate, &asleep, 1, 1e8, &factor));
		assert_true(burst_estimate__add(&estimate, &unechoed, 1, 1e8, &factor));
	}
	assert_false(burst_estimate__totals(&estimate, estimate.cpu_ns, &totals));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quiet_and_clumpy_heaps_stay_on_every_call),
		cmocka_unit_test(slow_paths_ride_out_a_clump_but_not_a_flood),
		cmocka_unit_test(costly_stacks_come_more_seldom),
		cmocka_unit_test(windows_of_any_cost_stay_within_the_budget),
		cmocka_unit_test(a_dense_thread_is_not_diluted_by_a_sparse_one),
		cmocka_unit_test(windows_that_show_nothing_give_no_total),
	};

	return cmocka_run_group_tests_name("governor", tests, NULL, NULL);
}
