/* Ranges of shares, and the noise of a comparison, against simulated sampling with a known truth.
 */
#include <math.h>

#include "digest/diff/noise.h"
#include "profile/share.h"
#include "unit.h"

#define RUNS 20000

static double uniform(uint64_t *seed)
{
	return ((double)random_below(seed, 1 << 30) + 0.5) / (1 << 30);
}

/* Samples `bytes` of small blocks, once in every `interval` bytes on average. */
static void sample(struct site_sum *sum, double bytes, double interval, uint64_t *seed)
{
	struct site site = { .stack = STACK_UNSAMPLED + 1 };

	while ((bytes += interval * log(uniform(seed))) > 0)
		weight__add(&site.weight,
			    (struct weight){ interval, interval, 1, interval * (interval - 1) });
	site_sum__add_site(sum, &site, false);
}

/* The second half of the bytes is sampled `thinning` times as sparsely. */
static struct site_sum sample_site(double samples, double thinning, uint64_t *seed)
{
	struct site_sum sum = { 0 };

	sample(&sum, samples * 5e5, 1e6, seed);
	sample(&sum, samples * 5e5, 1e6 * thinning, seed);
	return sum;
}

static double share_held(double truth, double samples, double thinning)
{
	uint64_t seed = 1;
	int held = 0, shown = 0;

	for (int run = 0; run < RUNS; run++) {
		struct site_sum part = sample_site(truth * samples, thinning, &seed);
		struct site_sum whole = sample_site((1 - truth) * samples, thinning, &seed);
		struct range share;

		site_sum__add(&whole, &part);
		share = site_sum__share(&part, &whole, LIKELY_ERRORS);
		shown += whole.samples > 0;
		held += whole.samples && share.low <= truth && truth <= share.high;
	}
	return (double)held / shown;
}

TEST(a_range_holds_the_true_share_19_times_in_20)
{
	static const double truths[] = { 0.02, 0.25, 0.53, 0.9 };
	static const double counts[] = { 1, 3, 6, 10, 40, 200 };

	for (size_t i = 0; i < ARRAY_SIZE(truths); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(counts); j++) {
			assert_true(share_held(truths[i], counts[j], 1) >= 0.95);
			assert_true(share_held(truths[i], counts[j], 8) >= 0.95);
		}
	}
}

TEST(with_many_samples_a_range_is_two_standard_errors)
{
	struct site_sum part = { .sampled = 75000, .variance = 75000 };
	struct site_sum whole = { .sampled = 100000, .variance = 100000, .heaviest = 1 };
	struct range share = site_sum__share(&part, &whole, LIKELY_ERRORS);
	double error = LIKELY_ERRORS * sqrt(0.75 * 0.25 / 100000);

	assert_close(share.high - 0.75, error, 0.01);
	assert_close(0.75 - share.low, error, 0.01);
	assert_string_equal(share__format_range(share).text, "");
}

TEST(exact_samples_have_no_range_unless_some_bytes_have_no_stack)
{
	struct site_sum part = { .sampled = 30 }, whole = { .sampled = 100 };
	struct range share = site_sum__share(&part, &whole, LIKELY_ERRORS);

	assert_true(share.low == 0.3 && share.high == 0.3);
	whole.unattributed = 100;
	share = site_sum__share(&part, &whole, LIKELY_ERRORS);
	assert_true(share.low == 0.15 && share.high == 0.65);
}

TEST(no_number_of_samples_averages_out_the_bias_of_a_slow_path)
{
	struct site_sum part = { .sampled = 75e9, .variance = 75e9 }, exact = { .sampled = 75e9 };
	struct site_sum whole = { 100e9, 100e9, .heaviest = 1,
				  .bias = method_traits[METHOD_REFILL].bias };
	struct range share = site_sum__likely_share(&part, &whole);
	double error = LIKELY_ERRORS * 0.06 * M_SQRT2 * 0.75 * 0.25;

	assert_close(share.high - share.low, 2 * error, 0.02);
	assert_string_equal(share__format_range(site_sum__likely_share(&exact, &whole)).text, "");
	whole.bias = method_traits[METHOD_EVERY_CALL].bias;
	assert_string_equal(share__format_range(site_sum__likely_share(&part, &whole)).text, "");
}

TEST(a_tiny_sum_with_a_huge_error_has_a_high_limit)
{
	assert_true(sum_range(1, 1e12, 1, LIKELY_ERRORS).high > 1e6);
}

#define SITES 40

/* Sites of falling size, of which the fifth grows by `factor`. Returns a bit for each real change.
 */
static uint64_t compare_sites(double factor, uint64_t *seed)
{
	struct noise noise = noise__of_details(SITES);
	struct change changes[SITES] = { 0 };
	uint64_t real = 0;

	for (int site = 0; site < SITES; site++) {
		for (int side = OLD; side < SIDES; side++) {
			double samples =
				120.0 / (site + 1) * (side == NEW && site == 4 ? factor : 1);
			struct site_sum sum = sample_site(samples, side == NEW ? 3 : 1, seed);

			changes[site].values[side] = sum.sampled;
			changes[site].variances[side] = sum.variance;
			changes[site].has_stack = true;
			site_sum__add(&noise.wholes[side], &sum);
		}
	}
	for (int site = 0; site < SITES; site++)
		real |= (uint64_t)change__is_real(&changes[site], &noise) << site;
	return real;
}

TEST(few_comparisons_show_a_change_by_chance_and_most_show_a_real_one)
{
	uint64_t seed = 1;
	int false_alarms = 0, found = 0;

	for (int run = 0; run < 400; run++) {
		false_alarms += compare_sites(1, &seed) != 0;
		found += (compare_sites(5, &seed) & 1 << 4) != 0;
	}
	assert_true(false_alarms <= 20);
	assert_true(found >= 380);
}

/* Their lengths have a long tail, and the new trace is ten times as long. */
static bool compare_quantiles(double quantile, double factor, uint64_t *seed)
{
	struct noise noise = noise__of_details(20);
	struct histogram lengths[SIDES] = { 0 };
	bool changed;

	for (int i = 0; i < 2200; i++)
		histogram__add(&lengths[i < 200 ? OLD : NEW],
			       (uint64_t)(1e5 * (i < 200 ? factor : 1) * pow(uniform(seed), -0.3)));
	changed = quantile_changed(lengths, quantile, &noise);
	vec_free(&lengths[OLD].buckets);
	vec_free(&lengths[NEW].buckets);
	return changed;
}

TEST(a_quantile_changes_with_the_lengths_and_not_with_their_number)
{
	uint64_t seed = 1;
	int false_alarms = 0, found = 0;

	for (int run = 0; run < 100; run++) {
		false_alarms += compare_quantiles(0.99, 1, &seed) + compare_quantiles(1, 1, &seed);
		found += compare_quantiles(0.99, 3, &seed);
	}
	assert_true(false_alarms <= 1);
	assert_true(found >= 95);
}

TEST(a_phase_is_no_unsteadiness_and_a_wavering_rate_is)
{
	double phased[SLICES], wavering[SLICES];

	for (int i = 0; i < SLICES; i++) {
		phased[i] = i < 3 ? 1000 : 10;
		wavering[i] = i % 2 ? 110 : 90;
	}
	assert_true(unsteadiness(phased) == 0);
	assert_true(unsteadiness(wavering) > 0.2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_range_holds_the_true_share_19_times_in_20),
		cmocka_unit_test(with_many_samples_a_range_is_two_standard_errors),
		cmocka_unit_test(exact_samples_have_no_range_unless_some_bytes_have_no_stack),
		cmocka_unit_test(no_number_of_samples_averages_out_the_bias_of_a_slow_path),
		cmocka_unit_test(a_tiny_sum_with_a_huge_error_has_a_high_limit),
		cmocka_unit_test(few_comparisons_show_a_change_by_chance_and_most_show_a_real_one),
		cmocka_unit_test(a_quantile_changes_with_the_lengths_and_not_with_their_number),
		cmocka_unit_test(a_phase_is_no_unsteadiness_and_a_wavering_rate_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
