/* The sampler library's arithmetic and its set of blocks. */
#include "gctrace/otel_memory.h"
#include "unit.h"

/* The library is not in the tests' archive, where its malloc would take the sanitizer's place. */
#include "preload/block_set.c" /* NOLINT(bugprone-suspicious-include) */

TEST(gaps_follow_the_exponential_law)
{
	const uint64_t means[] = { 2, 256, 512 << 10, OTEL_MEMORY_MAX_MEAN };

	for (size_t i = 0; i < sizeof(means) / sizeof(*means); i++) {
		for (uint64_t bits = 1; bits <= UINT32_MAX; bits = (bits + bits / 64 + 1) | 1) {
			double mean = (double)means[i];
			double exact = -log((double)bits / 0x1p32) * mean;
			double gap = (double)otel_memory_gap(means[i], (uint32_t)bits);

			assert_true(fabs(gap - 0.5 - exact) <= 0.5 + 1e-6 * mean);
		}
	}
	assert_true(otel_memory_gap(2, UINT32_MAX) >= 1);
	assert_in_range(otel_memory_gap(1000, 0), 22000, 23000);
}

TEST(a_weight_is_the_size_over_its_chance)
{
	const uint64_t means[] = { 2, 256, 512 << 10, OTEL_MEMORY_MAX_MEAN };

	for (size_t i = 0; i < sizeof(means) / sizeof(*means); i++) {
		for (uint64_t size = 1; size < UINT64_C(1) << 50; size += size / 8 + 1) {
			double exact = (double)size / -expm1(-(double)size / (double)means[i]);
			double weight = (double)otel_memory_weight(means[i], size);

			assert_true(fabs(weight - exact) <= 0.5 + 1e-5 * exact);
		}
	}
}

static const void *block_number(uintptr_t number)
{
	return (const void *)(0x7f0000000000 + number * 48);
}

static bool is_reported(uintptr_t number)
{
	return block_set__may_hold(block_number(number)) && block_set__take(block_number(number));
}

TEST(the_set_knows_its_blocks_from_all_others)
{
	for (uintptr_t i = 0; i < 400000; i += 2)
		block_set__add(block_number(i));
	for (uintptr_t i = 0; i < 400000; i++)
		assert_int_equal(is_reported(i), i % 2 == 0);
	for (uintptr_t i = 0; i < 400000; i++)
		assert_false(block_set__may_hold(block_number(i)));
}

TEST(a_set_that_overflows_misses_no_free)
{
	for (uintptr_t i = 0; i < 1500000; i++)
		block_set__add(block_number(i));
	for (uintptr_t i = 0; i < 1500000; i++)
		assert_true(is_reported(i));
	assert_false(block_set__take(NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gaps_follow_the_exponential_law),
		cmocka_unit_test(a_weight_is_the_size_over_its_chance),
		cmocka_unit_test(the_set_knows_its_blocks_from_all_others),
		cmocka_unit_test(a_set_that_overflows_misses_no_free),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
