/* Histograms, the union over threads, and the timeline, each against the slow and obvious way. */
#include "profile/profile.h"
#include "unit.h"

#define VALUES 2000

static int rising(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* From a nanosecond to 39 hours. */
static uint64_t random_length(uint64_t *seed)
{
	return 1 + random_below(seed, UINT64_C(1) << random_below(seed, 48));
}

TEST(quantiles_are_within_their_bound_and_the_rest_is_exact)
{
	for (uint64_t round = 1; round <= 20; round++) {
		uint64_t values[VALUES], total = 0, seed = round;
		size_t count = 1 + random_below(&seed, VALUES);
		struct histogram histogram = { 0 };

		for (size_t i = 0; i < count; i++) {
			total += values[i] = random_length(&seed);
			histogram__add(&histogram, values[i]);
		}
		qsort(values, count, sizeof(*values), rising);
		assert_int_equal(histogram.total, total);
		assert_int_equal(histogram.max, values[count - 1]);
		for (size_t percent = 1; percent <= 100; percent++) {
			size_t rank = (percent * count + 99) / 100;

			assert_close(histogram__quantile(&histogram, (double)percent / 100),
				     (double)values[rank - 1], 0.0125);
		}
		vec_free(&histogram.buckets);
	}
}

TEST(merged_histograms_equal_one_of_all_the_values)
{
	struct histogram parts[2] = { 0 }, whole = { 0 };
	uint64_t seed = 1;

	assert_true(isnan(histogram__quantile(&whole, 0.5)));
	for (int i = 0; i < VALUES; i++) {
		uint64_t value = i ? random_length(&seed) : UINT64_MAX;

		histogram__add(&parts[random_below(&seed, 2)], value);
		histogram__add(&whole, value);
	}
	histogram__merge(&parts[0], &parts[1]);
	assert_int_equal(parts[0].count, VALUES);
	assert_int_equal(parts[0].total, UINT64_MAX);
	assert_int_equal(parts[0].buckets.count, whole.buckets.count);
	assert_memory_equal(parts[0].buckets.items, whole.buckets.items,
			    whole.buckets.count * sizeof(struct bucket));
	vec_free(&parts[0].buckets);
	vec_free(&parts[1].buckets);
	vec_free(&whole.buckets);
}

TEST(overlapping_pauses_count_once_even_out_of_order)
{
	static bool stopped[VALUES * 50 + 1000];
	uint64_t seed = 1, expected = 0, total = 0;
	struct pause_union joined = { 0 };

	for (uint64_t i = 0; i < VALUES; i++) {
		struct span pause = { .end = 200 + i * 50 + random_below(&seed, 400) };

		pause.start = pause.end - random_below(&seed, 100);
		for (uint64_t at = pause.start; at < pause.end; at++) {
			expected += !stopped[at];
			stopped[at] = true;
		}
		total += pause_union__add(&joined, pause, pause.end - pause.start);
		assert_int_equal(total, expected);
	}
	vec_free(&joined.spans);
}

TEST(the_worst_windows_are_exact_though_old_pauses_are_forgotten)
{
	static struct span pauses[3000];
	struct pause_union joined = { 0 };
	uint64_t seed = 1, now = 0;

	for (size_t i = 0; i < ARRAY_SIZE(pauses); i++) {
		pauses[i].start = now + 1 + random_below(&seed, 8000000);
		now = pauses[i].end = pauses[i].start + 1 + random_below(&seed, 2000000);
		pause_union__add(&joined, pauses[i], now - pauses[i].start);
	}
	assert_true(joined.spans.count < ARRAY_SIZE(pauses) / 3);
	pause_union__close(&joined);
	for (int window = 0; window < WORST_STOP_WINDOWS; window++) {
		uint64_t worst = 0;

		for (size_t first = 0; first < ARRAY_SIZE(pauses); first++) {
			uint64_t end = pauses[first].start + worst_stop_windows_ns[window],
				 inside = 0;

			for (size_t i = first; i < ARRAY_SIZE(pauses) && pauses[i].start < end; i++)
				inside += MIN(pauses[i].end, end) - pauses[i].start;
			worst = MAX(worst, inside);
		}
		assert_int_equal(pause_union__worst_stops(&joined).stopped_ns[window], worst);
	}
}

TEST(a_pause_around_thousands_of_others_counts_once_on_each_thread)
{
	struct span outer = { 5, 10 * VALUES + 20 };
	uint64_t length = outer.end - outer.start, total = 0;
	struct pause_union joined = { 0 };

	for (uint64_t i = 1; i <= VALUES; i++)
		total += pause_union__add(&joined, (struct span){ 10 * i, 10 * i + 7 }, 7);
	total += pause_union__add(&joined, outer, length - 7 * VALUES);
	total += pause_union__add(&joined, outer, length);
	assert_int_equal(total, length);
	vec_free(&joined.spans);
}

TEST(the_timeline_keeps_the_latest_and_the_longest)
{
	struct timeline timeline = { .recent_limit = 50, .longest_limit = 20 };
	uint64_t lengths[VALUES], seed = 1;
	const struct pause_record **kept;

	for (uint64_t i = 0; i < VALUES; i++) {
		lengths[i] = random_length(&seed);
		timeline__add(&timeline,
			      &(struct pause_record){ .start_ns = i, .length_ns = lengths[i] });
	}
	assert_int_equal(timeline__count(&timeline), 70);
	assert_int_equal(timeline.dropped, VALUES - 70);
	qsort(lengths, VALUES - 50, sizeof(*lengths), rising);
	kept = timeline__sorted(&timeline);
	for (size_t i = 0; i < 20; i++)
		assert_true(kept[i]->length_ns >= lengths[VALUES - 70]);
	for (size_t i = 20; i < 70; i++)
		assert_int_equal(kept[i]->start_ns, VALUES - 70 + i);
	free(kept);
	timeline__clear(&timeline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantiles_are_within_their_bound_and_the_rest_is_exact),
		cmocka_unit_test(merged_histograms_equal_one_of_all_the_values),
		cmocka_unit_test(overlapping_pauses_count_once_even_out_of_order),
		cmocka_unit_test(the_worst_windows_are_exact_though_old_pauses_are_forgotten),
		cmocka_unit_test(a_pause_around_thousands_of_others_counts_once_on_each_thread),
		cmocka_unit_test(the_timeline_keeps_the_latest_and_the_longest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
