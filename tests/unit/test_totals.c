/* From spans, counts and windows to totals: what is exact, what is a range, and what is unknown. */
#include "measure/burst_sites.h"
#include "measure/totals.h"
#include "unit.h"
#include "util/clock.h"

#define TRAP_NS 1200.0
#define WINDOW_NS 500000.0
#define BLOCK 64
#define STRETCH_NS (20 * NS_PER_MS)

/* A window full of calls with `between_ns` between one's echo and the next, beside the trap. */
static struct cpu_tally tally_of(double between_ns)
{
	uint64_t calls = (uint64_t)(WINDOW_NS / (2 * TRAP_NS + between_ns));

	return (struct cpu_tally){
		.hits = 2 * calls,
		.objects = calls,
		.bytes = calls * BLOCK,
		.echoes = calls,
		.echo_ns = (uint64_t)((double)calls * TRAP_NS),
		.echo_traps_ns = (uint64_t)((double)calls * TRAP_NS),
		.traps = calls - 1,
		.gap_ns = (uint64_t)((double)(calls - 1) * (TRAP_NS + between_ns)),
		.gap_traps_ns = (uint64_t)((double)(calls - 1) * TRAP_NS),
	};
}

static const struct cpu_tally empty_tally = { .pending_ns = (uint64_t)WINDOW_NS };

static void run_for(struct observations *seen, uint64_t ns)
{
	spans__advance(&seen->spans, seen->spans.mark_ns + ns);
	spans__add_cpu(&seen->spans, ns, (double)ns);
}

static struct observations counted(double calls, uint64_t ns)
{
	struct observations seen = { .counted = { calls * BLOCK, calls } };

	burst_estimate__init(&seen.bursts, TRAP_NS);
	spans__init(&seen.spans, true, NS_PER_S);
	run_for(&seen, ns);
	return seen;
}

static struct observations evicted(double calls, uint64_t ns)
{
	struct observations seen = counted(calls, ns);

	spans__switch(&seen.spans, false, seen.spans.mark_ns);
	seen.leaving_rate = seen.counted.bytes / (double)ns;
	return seen;
}

static void add_windows(struct observations *seen, struct cpu_tally tally, int count)
{
	struct cpu_factor factor;

	for (int i = 0; i < count; i++) {
		run_for(seen, STRETCH_NS);
		seen->window_ns += (uint64_t)WINDOW_NS;
		assert_true(burst_estimate__add(&seen->bursts, &tally, 1, STRETCH_NS, &factor));
	}
}

static bool holds(struct heap_totals totals, double truth)
{
	return totals.bytes_low <= truth && truth <= totals.bytes_high;
}

TEST(probes_that_were_always_on_are_exact)
{
	struct observations seen = counted(1000, NS_PER_S);
	struct heap_totals totals;

	/* It ends, and its clock can no longer be read. */
	spans__advance(&seen.spans, 3 * NS_PER_S);
	totals = totals__from_probes(&seen);
	assert_false(totals.estimated);
	assert_true(totals.bytes == 1000 * BLOCK && totals.objects == 1000 && totals.coverage == 1);
}

TEST(a_gap_counts_though_no_cpu_time_is_known_of_it)
{
	struct observations gone = evicted(30000, NS_PER_S), all_traps = gone;
	const struct observations *both[] = { &gone, &all_traps };

	spans__advance(&gone.spans, gone.spans.mark_ns + NS_PER_MS);
	spans__advance(&all_traps.spans, gone.spans.mark_ns);
	spans__add_cpu(&all_traps.spans, NS_PER_MS, 0);
	for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
		struct heap_totals totals = totals__from_probes(both[i]);

		assert_true(totals.estimated && totals.has_gap && totals.coverage < 1);
		assert_true(isnan(totals.bytes) && totals.bytes_low == 30000 * BLOCK);
	}
}

TEST(a_gap_that_the_process_slept_through_loses_nothing)
{
	struct observations seen = evicted(1000, NS_PER_S);
	struct heap_totals totals;

	spans__advance(&seen.spans, seen.spans.mark_ns + 3 * NS_PER_S);
	spans__add_cpu(&seen.spans, 0, 0);
	totals = totals__from_probes(&seen);
	assert_false(totals.estimated);
	assert_true(totals.bytes == 1000 * BLOCK && totals.coverage == 0.25);
}

TEST(late_probes_and_lost_hits_give_a_range)
{
	struct observations late = counted(1000, NS_PER_S), lossy = late;

	late.missed_ns = 10 * NS_PER_MS;
	lossy.lost_requests = 10;
	assert_true(totals__from_probes(&late).estimated && totals__from_probes(&lossy).estimated);
	assert_true(holds(totals__from_probes(&late), 1010 * BLOCK));
	assert_true(holds(totals__from_probes(&late), 200000 * BLOCK));
	assert_true(holds(totals__from_probes(&lossy), 1010 * BLOCK));
}

TEST(ranges_hold_whatever_a_trap_leaves_behind)
{
	/* Measured: what a loop takes for each call untraced, and between its traps. */
	static const double loops[][2] = { { 13, 2 },	 { 13, 330 },  { 44, 336 },   { 115, 330 },
					   { 269, 373 }, { 377, 611 }, { 2260, 2121 } };

	for (size_t i = 0; i < ARRAY_SIZE(loops); i++) {
		struct observations seen = evicted(0, 1);
		double truth = 50 * STRETCH_NS / loops[i][0] * BLOCK;
		struct heap_totals totals;

		add_windows(&seen, tally_of(loops[i][1]), 50);
		totals = totals__from_probes(&seen);
		assert_true(holds(totals, truth) && holds(totals, totals.bytes));
		assert_true(totals.bytes_high / totals.bytes_low < (loops[i][0] > 1000 ? 3.5 : 60));
	}
}

TEST(traps_that_the_process_has_anyway_are_its_own_work)
{
	struct cpu_tally shared = {
		.hits = 400, .objects = 400, .bytes = 400ULL * BLOCK, .gap_ns = (uint64_t)WINDOW_NS
	};
	struct observations seen = evicted(0, 1);

	add_windows(&seen, shared, 50);
	assert_in_range(totals__from_probes(&seen).objects, 790000, 810000);
}

TEST(a_dense_thread_is_not_diluted_by_a_sparse_one)
{
	const struct cpu_tally tallies[] = { tally_of(3000), empty_tally };
	struct burst_estimate estimate;
	struct cpu_factor factors[2];

	burst_estimate__init(&estimate, 2 * TRAP_NS);
	for (int window = 0; window < 20; window++)
		assert_true(burst_estimate__add(&estimate, tallies, 2, 3e8, factors));
	/* One of two threads made a call every 3 µs of its three seconds. */
	assert_in_range(burst_estimate__totals(&estimate, 6e9).objects, 900000, 1200000);
	assert_false(burst_estimate__add(&estimate, &(struct cpu_tally){ .pending_ns = 1000 }, 1,
					 1e8, factors));
}

TEST(the_long_gaps_of_a_sparse_phase_are_not_those_of_a_dense_one)
{
	struct cpu_tally dense = tally_of(30), sparse = tally_of(40000);
	struct observations alone = evicted(1000, NS_PER_MS), mixed = alone;
	struct cpu_factor among_its_like, among_both;

	/* The interrupts of a dense window fall into its gaps and its echoes alike. */
	dense.long_gap_ns = dense.long_echo_ns = 15000;
	sparse.long_gap_ns = sparse.gap_ns;
	sparse.gap_ns = 0;
	add_windows(&alone, dense, 20);
	add_windows(&mixed, dense, 20);

	burst_estimate__add(&mixed.bursts, &sparse, 1, STRETCH_NS, &among_both);
	assert_close(among_both.by[BOUND_LIKELY] * (double)sparse.objects, STRETCH_NS / 40000.0,
		     0.2);

	add_windows(&mixed, sparse, 20);
	burst_estimate__add(&alone.bursts, &dense, 1, STRETCH_NS, &among_its_like);
	burst_estimate__add(&mixed.bursts, &dense, 1, STRETCH_NS, &among_both);
	assert_close(among_both.by[BOUND_LIKELY], among_its_like.by[BOUND_LIKELY], 0.01);
}

TEST(few_windows_give_no_total)
{
	struct observations seen = evicted(30000, 30 * NS_PER_MS);

	add_windows(&seen, tally_of(1000), 7);
	assert_true(isnan(totals__from_probes(&seen).bytes));
	add_windows(&seen, tally_of(1000), 1);
	assert_false(isnan(totals__from_probes(&seen).bytes));
}

TEST(clumps_that_every_window_missed_are_within_the_range)
{
	/* 10,000 calls every 20 ms, for a tenth of a second and then for a whole one. */
	struct observations seen = evicted(50000, 100 * NS_PER_MS);

	add_windows(&seen, empty_tally, 50);
	assert_true(holds(totals__from_probes(&seen), 550000.0 * BLOCK));
}

TEST(a_count_is_shared_out_only_as_far_as_samples_explain_it)
{
	struct observations always = counted(1e6, NS_PER_S), unseen = evicted(1e6, NS_PER_S);
	struct observations bursts = unseen;
	double sampled = 1e6 * BLOCK, count = 10 * sampled;

	assert_true(totals__from_count(&always, 1.2 * sampled, 1.2 * sampled, 0).unsampled_bytes ==
		    0);
	assert_true(totals__from_count(&always, count, count, 0).unsampled_bytes ==
		    count - sampled);
	assert_false(totals__from_count(&always, count, count, 0).estimated);
	assert_false(totals__from_count(&always, count, count, count / 2000).estimated);
	assert_true(totals__from_count(&always, count, count, count / 500).estimated);
	run_for(&unseen, 9 * NS_PER_S);
	assert_true(totals__from_count(&unseen, count, count, 0).unsampled_bytes ==
		    count - sampled);
	add_windows(&bursts, tally_of(1000), 3);
	run_for(&bursts, 9 * NS_PER_S);
	assert_true(totals__from_count(&bursts, count, count, 0).unsampled_bytes == 0);
	assert_true(totals__from_count(&bursts, count, count, 0).bytes == count);
}

TEST(large_blocks_that_were_all_seen_keep_their_sum)
{
	struct observations watched = counted(1000, NS_PER_S), in_bursts = evicted(1000, NS_PER_S);

	run_for(&in_bursts, NS_PER_S);
	assert_true(totals__direct_part(&in_bursts, &watched, 1e9) == 1000 * BLOCK);
	assert_true(totals__direct_part(&watched, &in_bursts, 1e9) == 1e9 - 1000 * BLOCK);
}

/* The standard error of the first of two stacks, each window of which has 16 samples of 1 byte. */
static double error_over_windows(int windows, bool in_phases, double second_doubt)
{
	struct burst_sites sites = { 0 };
	double variance = 0;

	for (int i = 0; i < windows; i++) {
		double n = in_phases ? 16 : 8;
		struct window_site seen[] = {
			{ 10, { n, n, (uint64_t)n, n }, 0 },
			{ 11, { n, n, (uint64_t)n, n }, n * second_doubt },
		};

		burst_sites__add(&sites, &seen[in_phases && i % 2], in_phases ? 1 : 2);
		variance += in_phases && i % 2 ? 0 : seen[0].weight.variance;
	}
	burst_sites__clear(&sites);
	return sqrt(variance) / (8 * windows);
}

TEST(a_window_that_sees_one_phase_is_worth_one_sample)
{
	assert_in_range(1000 * error_over_windows(200, false, 0), 25, 26);
	assert_in_range(1000 * error_over_windows(200, true, 0), 99, 101);
	/* More windows do nothing against an error of the method that hits one phase alone. */
	assert_in_range(1000 * error_over_windows(5000, true, 0.4), 340, 360);
}

TEST(rare_blocks_that_no_window_met_widen_their_stack)
{
	struct window_site small = { 10, { 3e9, 5e7, 1000, 9e15 }, 0 };
	struct burst_sites sites = { 0 };
	struct counted_site *counted_sites;

	burst_sites__add_counted(&sites, 10, 3e6, BLOCK);
	burst_sites__add_counted(&sites, 11, 1e5, 1e5);
	for (int i = 0; i < 4; i++)
		burst_sites__add_counted(&sites, 12, 250e3, 250e3);
	counted_sites = sites.counted.items;
	burst_sites__add(&sites, &small, 1);
	/* One block may have been the only one. The others had a quarter of the bytes. */
	assert_true(burst_sites__new_unseen_variance(&sites, &counted_sites[1], 5000) == 0);
	assert_close(2 * sqrt(burst_sites__new_unseen_variance(&sites, &counted_sites[2], 5000)),
		     1e9, 0.05);
	assert_true(burst_sites__new_unseen_variance(&sites, &counted_sites[2], 5000) == 0);
	burst_sites__clear(&sites);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(probes_that_were_always_on_are_exact),
		cmocka_unit_test(a_gap_counts_though_no_cpu_time_is_known_of_it),
		cmocka_unit_test(a_gap_that_the_process_slept_through_loses_nothing),
		cmocka_unit_test(late_probes_and_lost_hits_give_a_range),
		cmocka_unit_test(ranges_hold_whatever_a_trap_leaves_behind),
		cmocka_unit_test(traps_that_the_process_has_anyway_are_its_own_work),
		cmocka_unit_test(a_dense_thread_is_not_diluted_by_a_sparse_one),
		cmocka_unit_test(the_long_gaps_of_a_sparse_phase_are_not_those_of_a_dense_one),
		cmocka_unit_test(few_windows_give_no_total),
		cmocka_unit_test(clumps_that_every_window_missed_are_within_the_range),
		cmocka_unit_test(a_count_is_shared_out_only_as_far_as_samples_explain_it),
		cmocka_unit_test(large_blocks_that_were_all_seen_keep_their_sum),
		cmocka_unit_test(a_window_that_sees_one_phase_is_worth_one_sample),
		cmocka_unit_test(rare_blocks_that_no_window_met_widen_their_stack),
	};

	return cmocka_run_group_tests_name("totals", tests, NULL, NULL);
}
