/* What holds of the figures for any history of a heap, against a made-up process's known truth. */
#include "measure/bursts.h"
#include "measure/counter.h"
#include "measure/weight.h"
#include "unit.h"
#include "util/clock.h"

#define SEEDS 300
#define TRAP_NS 1200.0
#define WINDOW_NS 500000.0
#define STRETCH_NS (20 * NS_PER_MS)
#define FIRST_STACK 10
#define SAMPLES_PER_WINDOW 8

/* It has two phases, each with a stack of its own and so much work for each call. */
struct made_process {
	uint64_t seed;
	double call_ns[2];
	uint64_t block;
	struct observations seen;
	struct bursts bursts;
	double truth;
	double weighed[2]; /* by the samples of windows */
	uint64_t on_ns, all_ns;
};

static void start(struct made_process *process, uint64_t seed)
{
	*process = (struct made_process){ .seed = seed * 7919 };
	process->call_ns[0] = random_magnitude(&process->seed, 100, 5000);
	process->call_ns[1] = random_magnitude(&process->seed, 100, 5000);
	process->block = (uint64_t)random_magnitude(&process->seed, 16, 4096);
	burst_estimate__init(&process->seen.bursts, TRAP_NS);
	spans__init(&process->seen.spans, true, NS_PER_S);
	bursts__init(&process->bursts, &process->seen);
}

/* One stretch of the wall's time, of which it works for all or none. Returns its phase. */
static unsigned int live(struct made_process *process, bool is_watched, bool works)
{
	struct observations *seen = &process->seen;
	unsigned int phase = (unsigned int)random_below(&process->seed, 2);
	uint64_t work_ns = works ? STRETCH_NS : 0;
	double calls = floor((double)work_ns / process->call_ns[phase]);

	spans__switch(&seen->spans, is_watched, seen->spans.mark_ns);
	spans__advance(&seen->spans, seen->spans.mark_ns + STRETCH_NS);
	spans__add_cpu(&seen->spans, work_ns, (double)work_ns);
	process->truth += calls * (double)process->block;
	process->all_ns += STRETCH_NS;
	if (is_watched) {
		seen->counted.bytes += calls * (double)process->block;
		seen->counted.objects += calls;
		process->on_ns += STRETCH_NS;
	}
	return phase;
}

/* Each trap leaves the process slower by `aftermath` of a trap, which no window can measure. */
static void live_in_bursts(struct made_process *process, double aftermath)
{
	unsigned int phase = live(process, false, true);
	double gap_ns = TRAP_NS * (1 + aftermath) + process->call_ns[phase];
	uint64_t calls = (uint64_t)(WINDOW_NS / (TRAP_NS + gap_ns));
	uint64_t traps_ns = calls * (uint64_t)TRAP_NS;
	struct cpu_tally tally = {
		.hits = 2 * calls,
		.objects = calls,
		.bytes = calls * process->block,
		.echoes = calls,
		.echo_ns = traps_ns,
		.echo_traps_ns = traps_ns,
		.traps = calls,
		.gap_ns = (uint64_t)((double)calls * gap_ns),
		.gap_traps_ns = traps_ns,
	};
	struct burst_sample sample = {
		.stack = FIRST_STACK + phase,
		.window = process->bursts.started + 1,
		.weight = sample_weight(process->block, process->block,
					tally.bytes / SAMPLES_PER_WINDOW),
	};
	window_sites weighed = { 0 };

	bursts__start(&process->bursts);
	for (int i = 0; i < SAMPLES_PER_WINDOW; i++)
		bursts__on_sample(&process->bursts, &sample);
	/* One that an earlier window left behind. */
	sample.window--;
	bursts__on_sample(&process->bursts, &sample);
	bursts__settle(&process->bursts,
		       &(struct window_counts){ sample.window + 1, (uint64_t)WINDOW_NS, &tally, 1 },
		       &weighed);
	process->on_ns += (uint64_t)WINDOW_NS;
	vec_for_each(site, &weighed)
		process->weighed[site->stack - FIRST_STACK] += site->weight.amount;
	vec_free(&weighed);
}

TEST(a_total_is_exact_only_if_no_work_went_unwatched)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct made_process process;

		start(&process, seed);
		for (int stretch = 0; stretch < 40; stretch++) {
			uint64_t what = random_below(&process.seed, 40);
			struct heap_totals totals;
			bool has_missed;

			if (!what)
				live_in_bursts(&process, 0.1);
			else
				live(&process, what > 10, what == 1 || what > 20);
			totals = totals__from_probes(&process.seen);
			has_missed = process.truth > process.seen.counted.bytes;
			assert_true(totals.estimated == has_missed && totals.has_gap == has_missed);
			assert_true(has_missed || totals.bytes == process.truth);
			assert_true(totals.bytes_low >= process.seen.counted.bytes);
			assert_false(totals.bytes < totals.bytes_low ||
				     totals.bytes > totals.bytes_high);
			assert_close(totals.coverage,
				     (double)process.on_ns / (double)process.all_ns, 1e-9);
		}
		bursts__clear(&process.bursts);
	}
}

TEST(the_range_of_bursts_holds_the_truth_and_their_stacks_add_up_to_the_estimate)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct made_process process;
		struct heap_totals totals;
		double aftermath;

		start(&process, seed);
		aftermath = (double)random_below(&process.seed, 300) / 1000;
		for (uint64_t left = 8 + random_below(&process.seed, 100); left; left--)
			live_in_bursts(&process, aftermath);
		totals = totals__from_probes(&process.seen);
		if (!(totals.bytes_low <= process.truth && process.truth <= totals.bytes_high))
			fail_msg("seed %d: %g is not within %g and %g", (int)seed, process.truth,
				 totals.bytes_low, totals.bytes_high);
		assert_close(process.weighed[0] + process.weighed[1], totals.bytes, 0.01);
		assert_in_range(totals.effective_samples, 1,
				SAMPLES_PER_WINDOW * process.bursts.started);
		bursts__clear(&process.bursts);
	}
}

static struct counter_reading polled_at(const struct made_process *process, double count)
{
	return (struct counter_reading){ .is_polled = true,
					 .polled = (uint64_t)count,
					 .reported = NAN,
					 .seen.counted = process->seen.counted.bytes };
}

TEST(a_polled_count_is_what_was_allocated_while_tracing_whatever_the_probes_saw)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct runtime_counter counter = { 0 };
		struct made_process process;
		struct counter_reading reading;
		double before;

		start(&process, seed);
		before = floor(random_magnitude(&process.seed, 1, 1e13));
		reading = polled_at(&process, before);
		runtime_counter__add(&counter, &reading);
		for (int stretch = 0; stretch < 40; stretch++) {
			uint64_t what = random_below(&process.seed, 20);
			struct heap_totals totals;

			/* Its library is loaded anew, and counts from nothing. */
			if (!what) {
				runtime_counter__restart(&counter);
				before = -process.truth;
			}
			live(&process, what > 10, true);
			reading = polled_at(&process, before + process.truth);
			runtime_counter__add(&counter, &reading);
			runtime_counter__totals(&counter, &process.seen, NULL, &totals, NULL);
			assert_true(totals.bytes == process.truth &&
				    totals.bytes_high == process.truth);
		}
	}
}

TEST(a_count_that_lacks_its_last_reading_never_exceeds_the_truth)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct runtime_counter counter = { .starts_at_zero = true };
		bool is_watched = seed % 2;
		struct made_process process;
		struct counter_reading reading;
		struct heap_totals totals;

		start(&process, seed);
		process.call_ns[1] = process.call_ns[0];
		for (uint64_t left = 2 + random_below(&process.seed, 20); left; left--) {
			live(&process, is_watched, true);
			reading = polled_at(&process, process.truth);
			runtime_counter__add(&counter, &reading);
		}
		live(&process, is_watched, true);
		/* The process has ended, or its memory reads as nonsense. */
		reading = polled_at(&process, 0);
		reading.is_polled = seed % 3;
		runtime_counter__add(&counter, &reading);
		runtime_counter__totals(&counter, &process.seen, NULL, &totals, NULL);
		assert_true(totals.bytes <= process.truth && process.truth <= totals.bytes_high);
		assert_true(is_watched ? totals.bytes == process.truth : totals.estimated);
	}
}

TEST(the_two_parts_of_a_heap_add_up_to_its_count)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct runtime_counter counter = { .starts_at_zero = true };
		struct made_process parts[2];
		struct heap_totals totals[2];
		struct counter_reading reading;

		for (uint64_t i = 0; i < 2; i++) {
			start(&parts[i], seed + i * SEEDS);
			live(&parts[i], true, true);
			for (uint64_t left = random_below(&parts[i].seed, 12); left; left--)
				live_in_bursts(&parts[i], 0.1);
		}
		reading = polled_at(parts, parts[0].truth + parts[1].truth);
		runtime_counter__add(&counter, &reading);
		runtime_counter__totals(&counter, &parts[0].seen, &parts[1].seen, &totals[0],
					&totals[1]);
		assert_true(totals[0].bytes + totals[1].bytes == parts[0].truth + parts[1].truth);
		for (int i = 0; i < 2; i++) {
			assert_true(totals[i].bytes >= parts[i].seen.counted.bytes);
			assert_true(totals[i].has_gap || totals[i].bytes == parts[i].truth);
			bursts__clear(&parts[i].bursts);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_total_is_exact_only_if_no_work_went_unwatched),
		cmocka_unit_test(
			the_range_of_bursts_holds_the_truth_and_their_stacks_add_up_to_the_estimate),
		cmocka_unit_test(
			a_polled_count_is_what_was_allocated_while_tracing_whatever_the_probes_saw),
		cmocka_unit_test(a_count_that_lacks_its_last_reading_never_exceeds_the_truth),
		cmocka_unit_test(the_two_parts_of_a_heap_add_up_to_its_count),
	};

	return cmocka_run_group_tests_name("measure properties", tests, NULL, NULL);
}
