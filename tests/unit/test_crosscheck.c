/* Judging probes and totals by evidence from outside them. */
#include "measure/crosscheck.h"
#include "unit.h"
#include "util/clock.h"

#define MIB (1024.0 * 1024)

static const struct breakpoint one_byte = { 1, { 0xcc } },
			       four_bytes = { 4, { 0xa0, 0, 0x20, 0xd4 } };

static struct probe_place place_with(const struct breakpoint *breakpoint, bool is_from_file)
{
	struct probe_place place = {
		true, is_from_file, true, true, CODE_SAMPLE_SIZE, { 0 }, { 0 }
	};

	for (uint8_t i = 0; i < CODE_SAMPLE_SIZE; i++)
		place.in_memory[i] = place.in_file[i] = i + 1;
	if (breakpoint)
		memcpy(place.in_memory, breakpoint->bytes, breakpoint->size);
	return place;
}

TEST(a_probe_works_only_with_its_breakpoint_in_its_own_file)
{
	const struct breakpoint *kinds[] = { &one_byte, &four_bytes };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct probe_place set = place_with(kinds[i], true), bare = place_with(NULL, true);

		assert_int_equal(judge_probe(&set, kinds[i]), PROBE_WORKS);
		assert_int_equal(judge_probe(&bare, kinds[i]), PROBE_ABSENT);
		set.is_from_file = bare.is_from_file = false;
		assert_int_equal(judge_probe(&set, kinds[i]), PROBE_TRAP_COPIED);
		assert_int_equal(judge_probe(&bare, kinds[i]), PROBE_CODE_COPIED);
	}
}

TEST(between_bursts_a_probe_is_judged_by_whether_it_could_be_set)
{
	struct probe_place place = place_with(NULL, true);

	place.is_set = false;
	assert_int_equal(judge_probe(&place, &one_byte), PROBE_WORKS);
	place.takes_probes = false;
	assert_int_equal(judge_probe(&place, &one_byte), PROBE_ABSENT);
}

TEST(other_code_in_the_place_of_an_unloaded_library_is_left_alone)
{
	struct probe_place place = place_with(&one_byte, false);

	place.in_memory[9]++;
	assert_int_equal(judge_probe(&place, &one_byte), PROBE_WORKS);
	memset(place.in_memory, 0xcc, sizeof(place.in_memory));
	assert_int_equal(judge_probe(&place, &one_byte), PROBE_WORKS);
	place = place_with(&one_byte, false);
	place.size = 0;
	assert_int_equal(judge_probe(&place, &one_byte), PROBE_WORKS);
}

static const struct footprint start = { .anonymous = 100 * MIB,
					.mapped = 1000 * MIB,
					.threads = 1 };

static double unexplained(struct footprint more, struct known_needs needs)
{
	struct memory_history history = { 0 };

	more.anonymous += start.anonymous;
	more.mapped += start.mapped;
	more.threads += start.threads;
	memory_history__add(&history, 1, &start);
	memory_history__add(&history, NS_PER_S, &more);
	memory_history__add(&history, 2 * NS_PER_S, &start);
	return unexplained_growth(&history, &needs) / MIB;
}

TEST(growth_is_unexplained_unless_something_was_seen_to_need_it)
{
	struct footprint more = { .anonymous = 150 * MIB };

	assert_close(unexplained(more, (struct known_needs){ 0 }), 150, 0);
	assert_close(unexplained(more, (struct known_needs){ .allocated = 50 * MIB }), 150, 0);
	assert_close(unexplained(more, (struct known_needs){ .has_collector = true }), 150, 0);
	assert_false(unexplained(more, (struct known_needs){ .allocated = 140 * MIB }));
	assert_false(unexplained(more, (struct known_needs){ .allocated = NAN }));
	assert_false(unexplained(more, (struct known_needs){ .blocks = 5e6 }));
	assert_false(unexplained(more, (struct known_needs){ .code = 150 * MIB }));
	assert_false(unexplained(
		more, (struct known_needs){ .has_collector = true, .has_collected = true }));
}

TEST(stacks_swap_and_memory_that_others_share_are_no_growth)
{
	struct known_needs none = { 0 };

	assert_false(unexplained((struct footprint){ 50 * MIB, .main_stack = 50 * MIB }, none));
	assert_false(unexplained((struct footprint){ 50 * MIB, .threads = 100 }, none));
	assert_false(unexplained((struct footprint){ -50 * MIB, .elsewhere = 50 * MIB }, none));
	assert_false(unexplained((struct footprint){ .shared = 50 * MIB }, none));
	assert_close(
		unexplained((struct footprint){ .shared = 50 * MIB, .mapped = 50 * MIB }, none), 50,
		0);
}

/* Over an hour, it grows by 1 MiB a minute for that long. */
static double late_growth(uint64_t minutes)
{
	struct memory_history history = { 0 };
	struct footprint now = start;

	for (uint64_t minute = 0; minute <= 60; minute++) {
		now.anonymous = start.anonymous + (double)MIN(minute, minutes) * MIB;
		memory_history__add(&history, 1 + minute * 60 * NS_PER_S, &now);
	}
	return memory_history__late_growth(&history, 3600 * NS_PER_S) / MIB;
}

TEST(late_growth_is_that_of_the_second_half)
{
	assert_close(late_growth(60), 30, 0.1);
	assert_close(late_growth(25), 0, 0);
}

TEST(a_runtimes_own_count_may_be_somewhat_ahead_of_the_probes)
{
	assert_false(misses_bytes(10 * MIB, 10 * MIB));
	assert_false(misses_bytes(1000 * MIB, 100 * MIB));
	assert_true(misses_bytes(100 * MIB, 98 * MIB));
	assert_false(misses_collections(2, 0));
	assert_false(misses_collections(200, 100));
	assert_true(misses_collections(20, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_probe_works_only_with_its_breakpoint_in_its_own_file),
		cmocka_unit_test(between_bursts_a_probe_is_judged_by_whether_it_could_be_set),
		cmocka_unit_test(other_code_in_the_place_of_an_unloaded_library_is_left_alone),
		cmocka_unit_test(growth_is_unexplained_unless_something_was_seen_to_need_it),
		cmocka_unit_test(stacks_swap_and_memory_that_others_share_are_no_growth),
		cmocka_unit_test(late_growth_is_that_of_the_second_half),
		cmocka_unit_test(a_runtimes_own_count_may_be_somewhat_ahead_of_the_probes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
