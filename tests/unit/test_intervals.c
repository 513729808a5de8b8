/* Sums of intervals, on seeded histories of a heap that is counted, estimated, revised or unknown.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "profile/filter.h"
#include "profile/history.h"
#include "profile/interval.h"
#include "profile/recording.h"
#include "profiles.h"

#define SEEDS 200
#define START_NS (1000 * NS_PER_S)

struct trace {
	struct profile *profile;
	struct process_profile *process;
	struct heap_profile *heap;
	uint64_t seed;
	uint64_t now_ns;
	double counted;
	double estimate;
	VEC(struct heap_interval) intervals; /* as they were handed over */
};

static void keep(void *context, const struct interval *interval)
{
	struct trace *trace = context;

	vec_push(&trace->intervals, (struct heap_interval){ 0 });
	heap_interval__absorb(vec_last(&trace->intervals), &interval->heaps[0]);
}

static void start_process(struct trace *trace)
{
	trace->process = profile__add_process(trace->profile, 1, "app", trace->now_ns);
	trace->heap = profile__heap(trace->profile, trace->process, "toy");
	trace->heap->coverage = 1;
}

/* With no rows for a history, it gets the intervals itself. */
static void trace__init(struct trace *trace, uint64_t seed, size_t history_rows)
{
	*trace = (struct trace){ profile__new(), .seed = seed, .now_ns = START_NS };
	trace->profile->start_ns = START_NS;
	trace->profile->limits.history_rows = history_rows;
	trace->profile->has_intervals = history_rows;
	trace->profile->on_interval = history_rows ? NULL : keep;
	trace->profile->context = trace;
	start_process(trace);
}

static void trace__clear(struct trace *trace)
{
	vec_for_each(interval, &trace->intervals)
		site_table__clear(&interval->sites);
	vec_free(&trace->intervals);
	profile__free(trace->profile);
}

static void sample(struct trace *trace, uint32_t stack, double bytes)
{
	profile__add_allocation(trace->profile, trace->heap, stack,
				(struct weight){ bytes, 1, 1, 0 });
}

static void tick(struct trace *trace)
{
	trace->now_ns += NS_PER_S;
	trace->process->cpu_ns += NS_PER_S;
	trace->profile->duration_ns = trace->now_ns - START_NS;
	profile__cut(trace->profile, trace->process, trace->now_ns, CUT_ROUTINE);
}

/* A second with the probes on, or in bursts. Returns its bytes if they were counted, and else NAN.
 */
static double random_second(struct trace *trace, bool may_burst)
{
	struct heap_profile *heap = trace->heap;
	bool bursts = may_burst && random_below(&trace->seed, 2);
	double bytes = (double)random_below(&trace->seed, 100000);

	if (bursts) {
		heap->method = METHOD_BURST;
		heap->estimated = true;
		heap->coverage = 0.5;
		heap->bursts.unwatched_cpu_ns += NS_PER_S;
		heap->windows += random_below(&trace->seed, 5);
		trace->estimate = fmax(trace->estimate + bytes - 30000, 1000);
	} else {
		trace->counted += bytes;
	}
	if (random_below(&trace->seed, 4))
		sample(trace, random_stack(trace->profile, &trace->seed), bytes + 1);
	heap->bytes = trace->counted + trace->estimate;
	heap->bytes_low = trace->counted + round(trace->estimate / 2);
	heap->bytes_high = trace->counted + 3 * trace->estimate;
	heap->objects = round(heap->bytes / 100);
	if (heap->estimated && heap->windows < 8) {
		heap->bytes = heap->objects = heap->bytes_high = NAN;
		heap->bytes_low = trace->counted;
	}
	tick(trace);
	return bursts ? NAN : bytes;
}

/* Of the figures alone. */
static struct heap_interval sum_of(const struct trace *trace, size_t first, size_t end)
{
	struct heap_interval sum = { 0 };

	for (size_t i = first; i < end; i++)
		heap_interval__add(&sum, &trace->intervals.items[i]);
	return sum;
}

static void assert_same_range(struct range found, struct range expected)
{
	assert_true(found.value == expected.value || (isnan(found.value) && isnan(expected.value)));
	assert_true(found.low == expected.low);
	assert_true(found.high == expected.high || (isnan(found.high) && isnan(expected.high)));
}

TEST(all_the_intervals_add_up_to_the_heap_at_every_cut)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct heap_interval sum = { 0 };
		struct site_iter sites;
		double highest = 0;
		struct trace trace;
		struct site site;

		trace__init(&trace, seed, 0);
		for (int second = 0; second < 30; second++) {
			const struct growth *bytes = &sum.growth[TOTAL_BYTES];
			double counted = random_second(&trace, seed % 4);

			heap_interval__absorb(&sum, vec_last(&trace.intervals));
			assert_true(vec_last(&trace.intervals)->growth[TOTAL_BYTES].gain >= 0);
			assert_true(vec_last(&trace.intervals)->growth[TOTAL_OBJECTS].gain >= 0);
			assert_close(bytes->net, heap_profile__level(trace.heap), 0);
			assert_same_range(heap_interval__bytes(&sum, trace.heap),
					  heap_profile__total(trace.heap));
			/* What is counted is never held back, and an estimate is never added twice.
			 */
			highest = fmax(highest + fmax(counted, 0), bytes->net);
			assert_close(bytes->gain, highest, 0);
		}
		assert_int_equal(sum.samples, trace.heap->samples);
		for (sites = site_table__sites(&trace.heap->sites); site_iter__next(&sites, &site);)
			assert_close(site_table__find(&sum.sites, site.stack)->amount,
				     site.weight.amount, 0);
		site_table__clear(&sum.sites);
		trace__clear(&trace);
	}
}

TEST(any_run_of_intervals_is_exact_estimated_or_unknown_as_its_seconds_were)
{
	int exact = 0, estimated = 0, unknown = 0;

	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		double counted[30], totals[31] = { 0 }, truth = 0;
		struct heap_interval sum, left, right;
		size_t first, middle, end;
		struct trace trace;
		struct range bytes;

		trace__init(&trace, seed, 0);
		for (size_t i = 0; i < ARRAY_SIZE(counted); i++) {
			counted[i] = random_second(&trace, true);
			totals[i + 1] = trace.heap->bytes;
		}
		first = random_below(&trace.seed, 25);
		middle = first + random_below(&trace.seed, 3);
		end = middle + 1 + random_below(&trace.seed, 3);
		sum = sum_of(&trace, first, end);
		bytes = heap_interval__bytes(&sum, trace.heap);
		left = sum_of(&trace, first, middle);
		right = sum_of(&trace, middle, end);
		heap_interval__add(&left, &right);
		assert_same_range(heap_interval__bytes(&left, trace.heap), bytes);

		for (size_t i = first; i < end; i++)
			truth += counted[i];
		if (!isnan(truth)) {
			assert_same_range(bytes, (struct range){ truth, truth, truth });
			exact++;
		} else if (!isnan(bytes.value)) {
			assert_close(bytes.value, totals[end] - totals[first], 0);
			assert_true(bytes.low <= bytes.value && bytes.value < bytes.high);
			estimated++;
		} else {
			assert_true(!(totals[end] - totals[first] >= sum.counted_bytes) ||
				    !sum.windows);
			unknown++;
		}
		trace__clear(&trace);
	}
	assert_true(exact > 10 && estimated > 10 && unknown > 10);
}

TEST(gains_wait_a_minute_for_an_estimate_that_fell)
{
	struct trace trace;

	trace__init(&trace, 1, 0);
	*trace.heap = (struct heap_profile){ .runtime = trace.heap->runtime,
					     .method = METHOD_BURST,
					     .estimated = true,
					     .bytes = 1e9,
					     .bytes_high = 2e9 };
	for (int second = 0; second < 70; second++) {
		trace.heap->windows++;
		tick(&trace);
		trace.heap->bytes = 1e6 + second * 10;
	}
	assert_true(trace.intervals.items[60].growth[TOTAL_BYTES].behind_ns);
	assert_close(sum_of(&trace, 1, 61).growth[TOTAL_BYTES].gain, 0, 0);
	assert_close(sum_of(&trace, 65, 70).growth[TOTAL_BYTES].gain, 50, 0);
	trace__clear(&trace);
}

/* A second in bursts at that rate. The mean rate fills the time after its last window. */
static void burst_second(struct trace *trace, double bytes)
{
	struct heap_profile *heap = trace->heap;
	struct burst_sums *sums = &heap->bursts;
	double unseen_ns = (double)random_below(&trace->seed, NS_PER_S / 2);
	double cpu_ns = (sums->unwatched_cpu_ns += NS_PER_S) - unseen_ns - sums->window_cpu_ns;

	sums->window_cpu_ns += cpu_ns;
	sums->window_bytes += bytes * cpu_ns / NS_PER_S;
	heap->method = METHOD_BURST;
	heap->estimated = true;
	heap->windows += 4;
	heap->bytes = sums->window_bytes * sums->unwatched_cpu_ns / sums->window_cpu_ns;
	heap->bytes_low = heap->bytes / 2;
	heap->bytes_high = heap->bytes * 2;
	tick(trace);
}

static struct profile *saved_and_read(const struct profile *profile)
{
	int fd = memfd_create("recording", 0);
	struct profile *read;
	struct error error;

	assert_int_equal(recording__write(profile, fd, false), 0);
	lseek(fd, 0, SEEK_SET);
	read = recording__read(fd, "it", &error);
	assert_non_null(read);
	close(fd);
	return read;
}

/* Leaves only that stretch, in seconds. Returns the first heap. */
static struct heap_profile *cut(struct profile *profile, double since, double until)
{
	struct filter filter = { .since_ns = START_NS + (uint64_t)(since * NS_PER_S),
				 .until_ns = START_NS + (uint64_t)(until * NS_PER_S) };
	struct error error;

	assert_int_equal(profile__filter(profile, &filter, &error), 0);
	return profile->processes.items[0]->heaps.items[0];
}

TEST(a_recording_is_cut_as_its_intervals_add_up)
{
	for (uint64_t seed = 1; seed <= 40; seed++) {
		uint64_t since = seed % 20, until = since + 1 + seed % 7;
		struct trace recorded, handed;
		struct heap_interval sum;
		struct heap_profile *heap;
		struct profile *read;

		trace__init(&recorded, seed, 1 << 20);
		trace__init(&handed, seed, 0);
		for (int second = 0; second < 30; second++) {
			random_second(&recorded, seed % 4);
			random_second(&handed, seed % 4);
		}
		read = saved_and_read(recorded.profile);
		heap = cut(read, (double)since + 0.3, (double)until - 0.3);
		sum = sum_of(&handed, since, until);
		assert_same_range((struct range){ heap->bytes, heap->bytes_low, heap->bytes_high },
				  heap_interval__bytes(&sum, handed.heap));
		assert_int_equal(heap->samples, sum.samples);
		assert_int_equal(read->duration_ns, (until - since) * NS_PER_S);
		profile__free(read);
		trace__clear(&recorded);
		trace__clear(&handed);
	}
}

TEST(a_slow_stretch_after_a_fast_one_is_estimated_from_its_own_bursts)
{
	for (uint64_t seed = 1; seed <= 20; seed++) {
		struct heap_profile *heap;
		struct profile *read;
		struct trace trace;

		trace__init(&trace, seed, 1000);
		for (int second = 0; second < 12; second++)
			burst_second(&trace, second / 4 == 1 ? 1e7 : 1e9);
		read = saved_and_read(trace.profile);
		heap = cut(read, 5, 7);
		assert_close(heap->bytes, 2e7, 1e-6);
		assert_true(heap->bytes_low < 1e7 && heap->bytes_high > 4e7);
		profile__free(read);
		trace__clear(&trace);
	}
}

TEST(a_few_bursts_that_saw_nothing_do_not_make_a_stretch_idle)
{
	for (int seconds = 1; seconds <= 2; seconds++) {
		struct heap_profile *heap;
		struct profile *read;
		struct trace trace;

		trace__init(&trace, 1, 1000);
		for (int second = 0; second < 12; second++)
			burst_second(&trace, second / 4 == 1 ? 0 : 1e9);
		read = saved_and_read(trace.profile);
		heap = cut(read, 5, 5 + seconds);
		assert_true(seconds == 1 ? isnan(heap->bytes) : heap->bytes_high > 2e9);
		profile__free(read);
		trace__clear(&trace);
	}
}

TEST(old_intervals_merge_to_stay_within_the_limit_and_lose_nothing)
{
	struct heap_interval all, *first;
	uint32_t stacks[20];
	struct trace trace;

	trace__init(&trace, 1, 4000);
	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
		stacks[i] = random_stack(trace.profile, &trace.seed);
	for (int second = 0; second < 10000; second++) {
		size_t rows = 0;

		for (int i = 0; i < 5; i++)
			sample(&trace, stacks[random_below(&trace.seed, ARRAY_SIZE(stacks))], 200);
		trace.heap->bytes += 1000;
		tick(&trace);
		vec_for_each(interval, &trace.heap->intervals)
			rows += 8 + interval->sites.weights.count;
		assert_true(rows <= 5100);
	}
	all = history__sum(trace.heap, 0, UINT64_MAX);
	assert_close(all.counted_bytes, 1e7, 0);
	assert_close(weight_of(site_table__sites(&all.sites), stacks[0]).amount,
		     weight_of(site_table__sites(&trace.heap->sites), stacks[0]).amount, 0);
	site_table__clear(&all.sites);
	first = trace.heap->intervals.items;
	assert_in_range(first->end_ns - first->start_ns, 2 * NS_PER_S, 1024 * NS_PER_S);
	assert_int_equal(vec_last(&trace.heap->intervals)->start_ns, trace.now_ns - NS_PER_S);

	/* A stretch inside one interval widens to it, and its rate stays true. */
	assert_close(cut(trace.profile, 0.2, 0.4)->bytes, (double)trace.process->traced_ns / 1e6,
		     0);
	assert_true(trace.process->traced_ns >= 2 * NS_PER_S);
	trace__clear(&trace);
}

TEST(folded_processes_and_merged_recordings_keep_their_times)
{
	struct profile *merged, *other;
	struct trace trace;

	trace__init(&trace, 1, 1000);
	trace.profile->limits.processes = 0;
	for (int second = 1; second <= 10; second++) {
		trace.heap->bytes = second;
		tick(&trace);
		trace.process->end_ns = trace.now_ns;
		profile__retire_process(trace.profile, trace.process);
		start_process(&trace);
	}
	profile__drop_process(trace.profile, trace.process);
	merged = saved_and_read(trace.profile);
	other = saved_and_read(trace.profile);
	profile__merge(merged, other);
	assert_close(cut(merged, 2, 5)->bytes, 3 + 4 + 5, 0);
	assert_close(merged->processes.items[1]->heaps.items[0]->bytes, 3 + 4 + 5, 0);
	assert_int_equal(merged->duration_ns, 6 * NS_PER_S);

	/* With one recording that has no intervals, nothing is cut. */
	trace.profile->has_intervals = false;
	profile__merge(other, trace.profile);
	assert_close(cut(other, 2, 5)->bytes, 55, 0);
	profile__free(merged);
	profile__free(other);
	trace__clear(&trace);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_the_intervals_add_up_to_the_heap_at_every_cut),
		cmocka_unit_test(
			any_run_of_intervals_is_exact_estimated_or_unknown_as_its_seconds_were),
		cmocka_unit_test(gains_wait_a_minute_for_an_estimate_that_fell),
		cmocka_unit_test(a_recording_is_cut_as_its_intervals_add_up),
		cmocka_unit_test(a_slow_stretch_after_a_fast_one_is_estimated_from_its_own_bursts),
		cmocka_unit_test(a_few_bursts_that_saw_nothing_do_not_make_a_stretch_idle),
		cmocka_unit_test(old_intervals_merge_to_stay_within_the_limit_and_lose_nothing),
		cmocka_unit_test(folded_processes_and_merged_recordings_keep_their_times),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
