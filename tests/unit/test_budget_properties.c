/* What holds of the budget for any mix of heaps: trace/pacer.c's loop, with a made-up clock. */
#include "budget/duty.h"
#include "budget/schedule.h"
#include "unit.h"
#include "util/clock.h"
#include "util/minmax.h"

#define SEEDS 100
#define MAX_HEAPS 24
#define TRAP_NS 1500.0
#define HOST_SLOTS 16

/* Each in a process of its own. */
struct made_heap {
	struct duty_state duty;
	double cpus;
	double call_rate; /* for each nanosecond of its CPU time */
	double unseen_ns;
	unsigned int windows;
	unsigned int changes;
};

struct run {
	uint64_t seed;
	struct governor governor;
	struct schedule schedule;
	struct made_heap heaps[MAX_HEAPS];
	size_t count;
	double window_ns; /* what one costs */
	uint64_t now;
	double work_ns;
	double spent_ns;
};

#define for_each_heap(heap, run)                                                                   \
	for (struct made_heap *heap = (run)->heaps; (heap) < (run)->heaps + (run)->count; (heap)++)

static void start(struct run *run, uint64_t seed, bool is_host_wide)
{
	*run = (struct run){ .seed = seed * 7919, .now = NS_PER_S + seed };
	governor__init(&run->governor, random_magnitude(&run->seed, 0.005, 0.2), is_host_wide);
	schedule__init(&run->schedule, run->now);
	run->window_ns = random_magnitude(&run->seed, 4e5, 2e7);
}

static struct made_heap *add_heap(struct run *run, struct duty_state duty, double cpus, double rate)
{
	struct made_heap *heap = &run->heaps[run->count++];

	*heap = (struct made_heap){ duty, .cpus = cpus, .call_rate = rate };
	duty__apply(&heap->duty, &run->governor, duty__first(&duty, &run->governor, false, false));
	return heap;
}

static void add_random_heaps(struct run *run, size_t most)
{
	for (uint64_t left = 1 + random_below(&run->seed, most); left; left--) {
		struct duty_state duty = { .is_sparse = !random_below(&run->seed, 3) };
		double cpus = random_magnitude(&run->seed, 0.3, 2);

		add_heap(run, duty, cpus, random_magnitude(&run->seed, 1e-8, 1e-2));
	}
}

static double cost_of(const struct made_heap *heap, double wall_ns)
{
	return heap->call_rate * heap->cpus * wall_ns * TRAP_NS;
}

/* Until the next update or window, or until a heap's alarm goes off. */
static uint64_t next_stretch_ns(const struct run *run)
{
	uint64_t due = schedule__due_ns(&run->schedule, &run->governor);

	for (size_t i = 0; i < run->count; i++) {
		double alarm_ns =
			governor__allowance_ns(&run->governor) / cost_of(&run->heaps[i], 1);

		if (duty__is_evictable(&run->heaps[i].duty) && alarm_ns < (double)(due - run->now))
			due = run->now + 1 + (uint64_t)alarm_ns;
	}
	return due - run->now;
}

static void open_window(struct run *run, uint64_t wall_ns)
{
	struct made_heap *chosen = NULL;
	double most = 0;

	for_each_heap(heap, run) {
		double urgency = heap->unseen_ns *
				 duty__window_priority(&heap->duty, &run->governor, wall_ns,
						       heap->cpus * (double)wall_ns);

		chosen = urgency > most ? heap : chosen;
		most = fmax(most, urgency);
	}
	if (!chosen)
		return;
	chosen->unseen_ns = 0;
	chosen->windows++;
	governor__pay_bursts(&run->governor, run->window_ns);
	run->spent_ns += run->window_ns;
}

static void step(struct run *run)
{
	uint64_t wall_ns = next_stretch_ns(run);
	unsigned int spenders = 0, slots = 0;
	bool wants_windows = false;
	double work_ns = 0;

	run->now += wall_ns;
	for_each_heap(heap, run) {
		if (heap->duty.now == DUTY_ALWAYS)
			heap->duty.spent_ns = cost_of(heap, (double)wall_ns);
		governor__pay_counting(&run->governor, heap->duty.spent_ns);
		run->spent_ns += heap->duty.spent_ns;
		spenders += heap->duty.spent_ns > 0;
		heap->unseen_ns += heap->cpus * (double)wall_ns;
		work_ns += heap->cpus * (double)wall_ns;
	}
	run->work_ns += work_ns;
	schedule__note_update(&run->schedule, run->now, 0);
	governor__share(&run->governor, wall_ns, (unsigned int)run->count);
	governor__earn(&run->governor, wall_ns, (uint64_t)work_ns);
	for_each_heap(heap, run) {
		struct duty_stretch stretch = { wall_ns, heap->cpus * (double)wall_ns,
						.spenders = spenders,
						.would_cost_ns = cost_of(heap, (double)wall_ns),
						.can_turn_on = true };

		heap->changes += duty__apply(&heap->duty, &run->governor,
					     duty__judge(&heap->duty, &run->governor, &stretch));
		wants_windows |= heap->duty.now == DUTY_BURSTS;
		slots += duty__holds_slot(&heap->duty, &run->governor);
	}
	assert_int_equal(run->governor.slots_taken, slots);
	assert_in_range(slots, 0, HOST_SLOTS);
	schedule__want_windows(&run->schedule, &run->governor, wants_windows, wall_ns, run->now);
	if (schedule__take_window(&run->schedule, &run->governor, run->now))
		open_window(run, wall_ns);
}

static void run_for(struct run *run, uint64_t seconds)
{
	for (uint64_t end = run->now + seconds * NS_PER_S; run->now < end;)
		step(run);
}

TEST(any_mix_of_busy_heaps_keeps_to_the_budget)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct run run;

		start(&run, seed, seed % 2);
		add_random_heaps(&run, 8);
		run_for(&run, 30);
		run.spent_ns = run.work_ns = 0;
		run_for(&run, 120);
		if (run.spent_ns > run.governor.budget * run.work_ns)
			fail_msg("seed %d spent %g of its budget", (int)seed,
				 run.spent_ns / run.governor.budget / run.work_ns);
	}
}

TEST(heaps_that_fit_together_are_never_turned_off)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct run run;

		start(&run, seed, false);
		add_random_heaps(&run, 8);
		for_each_heap(heap, &run)
			heap->call_rate =
				fmin(heap->call_rate, 0.8 * run.governor.budget / TRAP_NS);
		run_for(&run, 60);
		for_each_heap(heap, &run)
			assert_true(heap->duty.now == DUTY_ALWAYS && !heap->changes);
	}
}

TEST(a_flood_is_evicted_once_and_comes_back_when_it_is_over)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct duty_state duty = { .is_sparse = seed % 2 };
		struct made_heap *flood, *quiet;
		struct run run;
		double even_rate;

		start(&run, seed, false);
		even_rate = run.governor.budget / TRAP_NS;
		flood = add_heap(&run, duty, 1, even_rate * random_magnitude(&run.seed, 5, 1000));
		quiet = add_heap(&run, duty, 1, even_rate / 10);
		run_for(&run, 20);
		assert_true(flood->duty.now == DUTY_BURSTS && flood->changes == 1 &&
			    flood->windows);
		assert_int_equal(quiet->changes, 0);
		flood->call_rate = quiet->call_rate;
		run_for(&run, 40);
		assert_true(flood->duty.now == DUTY_ALWAYS && flood->changes == 2);
	}
}

TEST(equal_heaps_get_equal_numbers_of_windows)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct run run;

		start(&run, seed, seed % 2);
		for (uint64_t left = 2 + random_below(&run.seed, 6); left; left--)
			add_heap(&run, (struct duty_state){ .rule = RULE_BURSTS }, 1, 0);
		run_for(&run, 30);
		for_each_heap(heap, &run) {
			assert_true(heap->windows > 0 && !heap->changes);
			assert_in_range(run.heaps[0].windows - heap->windows, 0, 1);
		}
	}
}

TEST(what_the_user_asked_for_is_kept_at_any_cost)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct made_heap *forced;
		struct run run;

		start(&run, seed, seed % 2);
		forced = add_heap(&run, (struct duty_state){ .rule = RULE_ALWAYS }, 1, 0.01);
		add_random_heaps(&run, 4);
		run_for(&run, 10);
		assert_true(forced->duty.now == DUTY_ALWAYS && !forced->changes);
	}
}

TEST(a_hosts_slots_are_all_given_back_and_a_stopped_heap_stays_off)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct run run;

		start(&run, seed, true);
		while (run.count < MAX_HEAPS)
			add_heap(&run, (struct duty_state){ 0 },
				 random_magnitude(&run.seed, 1e-3, 1), 1e-8);
		assert_int_equal(run.governor.slots_taken, HOST_SLOTS);
		for (int round = 0; round < 20; round++) {
			struct made_heap *heap = &run.heaps[random_below(&run.seed, MAX_HEAPS)];

			duty__apply(&heap->duty, &run.governor,
				    round % 2 ? DUTY_DEFER : DUTY_EVICT);
			run_for(&run, 1);
		}
		for_each_heap(heap, &run)
			duty__apply(&heap->duty, &run.governor, DUTY_STOP);
		run_for(&run, 3);
		assert_int_equal(run.governor.slots_taken, 0);
		for_each_heap(heap, &run)
			assert_int_equal(heap->duty.now, DUTY_OFF);
	}
}

/* Else a program with that period would show the same phase to every one. */
TEST(windows_keep_step_with_no_period)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		unsigned int in_first_half = 0;
		uint64_t period;
		struct run run;

		start(&run, seed, false);
		period = governor__window_gap_ns(&run.governor) / (1 + seed % 3);
		schedule__want_windows(&run.schedule, &run.governor, true, 0, run.now);
		for (int window = 0; window < 1000; window++) {
			run.now = run.schedule.next_window_ns;
			assert_false(
				schedule__take_window(&run.schedule, &run.governor, run.now - 1));
			assert_true(schedule__take_window(&run.schedule, &run.governor, run.now));
			in_first_half += run.now % period < period / 2;
		}
		assert_in_range(in_first_half, 430, 570);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_mix_of_busy_heaps_keeps_to_the_budget),
		cmocka_unit_test(heaps_that_fit_together_are_never_turned_off),
		cmocka_unit_test(a_flood_is_evicted_once_and_comes_back_when_it_is_over),
		cmocka_unit_test(equal_heaps_get_equal_numbers_of_windows),
		cmocka_unit_test(what_the_user_asked_for_is_kept_at_any_cost),
		cmocka_unit_test(a_hosts_slots_are_all_given_back_and_a_stopped_heap_stays_off),
		cmocka_unit_test(windows_keep_step_with_no_period),
	};

	return cmocka_run_group_tests_name("budget properties", tests, NULL, NULL);
}
