/* The budget, against simulated processes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "budget/governor.h"
#include "util/clock.h"

#define BUDGET 0.02
#define TICK_NS (100 * NS_PER_MS)
#define TRAP_NS 1500.0

/* How many ticks a heap lasts on every call, if it makes a clump of calls every so many ticks. */
static int ticks_until_evicted(double calls, int every, int limit)
{
	struct governor governor;

	governor__init(&governor, BUDGET, false);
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
	governor__init(&governor, BUDGET, false);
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
	governor__init(&governor, BUDGET, false);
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

		governor__init(&governor, BUDGET, false);
		for (uint64_t now = 0, gap; now < length_ns; now += gap) {
			double cost = governor__allows_window(&governor) ? costs_ns[i] : 0;

			gap = governor__window_gap_ns(&governor);
			governor__pay_bursts(&governor, cost);
			governor__earn(&governor, gap, gap / 2);
			governor__advance(&governor, gap);
			spent += cost;
		}
		/* The target runs half of the time, and the budget is a share of that. */
		assert_in_range(spent / ((double)length_ns / 2) * 1e4, 150, 200);
	}
}

static void a_process_that_is_partly_busy_earns_by_its_cpu_time_alone(void **state)
{
	struct governor busy, idle;
	double first_ns;

	(void)state;
	governor__init(&busy, BUDGET, false);
	governor__init(&idle, BUDGET, false);
	first_ns = busy.credit_ns;
	governor__earn(&busy, NS_PER_S, NS_PER_S / 5);
	governor__earn(&idle, NS_PER_S, NS_PER_S / 100);
	assert_in_range((busy.credit_ns - first_ns) / (NS_PER_S / 5.0) * 1e4, 150, 200);
	assert_in_range((idle.credit_ns - first_ns) / NS_PER_S * 1e4, 150, 200);
}

static void a_short_run_gets_windows_though_the_start_was_costly(void **state)
{
	struct governor governor;
	int windows = 0;

	(void)state;
	governor__init(&governor, BUDGET, false);
	governor__pay_tracer(&governor, 300.0 * NS_PER_MS, 0, 0);
	governor__pay_counting(&governor, governor.credit_ns);
	for (uint64_t now = 0, gap; now < 2 * NS_PER_S; now += gap) {
		if (governor__allows_window(&governor)) {
			governor__pay_bursts(&governor, NS_PER_MS);
			windows++;
		}
		gap = governor__window_gap_ns(&governor);
		governor__earn(&governor, gap, gap);
		governor__advance(&governor, gap);
	}
	assert_in_range(windows, 40, 75);
}

static void targets_that_are_costly_to_look_at_are_looked_at_seldom(void **state)
{
	struct governor governor;

	(void)state;
	governor__init(&governor, BUDGET, false);
	assert_true(governor__update_gap_ns(&governor, 20000) < 10 * NS_PER_MS);
	assert_true(5e6 / (double)governor__update_gap_ns(&governor, 5e6) < BUDGET / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quiet_and_clumpy_heaps_stay_on_every_call),
		cmocka_unit_test(slow_paths_ride_out_a_clump_but_not_a_flood),
		cmocka_unit_test(costly_stacks_come_more_seldom),
		cmocka_unit_test(windows_of_any_cost_stay_within_the_budget),
		cmocka_unit_test(a_process_that_is_partly_busy_earns_by_its_cpu_time_alone),
		cmocka_unit_test(a_short_run_gets_windows_though_the_start_was_costly),
		cmocka_unit_test(targets_that_are_costly_to_look_at_are_looked_at_seldom),
	};

	return cmocka_run_group_tests_name("governor", tests, NULL, NULL);
}
