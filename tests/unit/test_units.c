/* Times, sizes and counts, in and out. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "unit.h"
#include "util/units.h"

typedef int (*parser)(const char *, const char *, uint64_t *, struct error *);

static uint64_t parsed(parser parse, const char *text)
{
	struct error error;
	uint64_t value = 0;

	assert_int_equal(parse("-x", text, &value, &error), 0);
	return value;
}

TEST(times_parse_as_people_type_them)
{
	assert_int_equal(parsed(parse_duration, "30"), 30000000000);
	assert_int_equal(parsed(parse_duration, " 30 s\r\n"), 30000000000);
	assert_int_equal(parsed(parse_duration, "500ms"), 500000000);
	assert_int_equal(parsed(parse_duration, "1.5m"), 90000000000);
	assert_int_equal(parsed(parse_duration, "2h"), 7200000000000);
	assert_int_equal(parsed(parse_duration, "100us"), 100000);
	assert_int_equal(parsed(parse_duration, "100µs"), 100000);
	assert_int_equal(parsed(parse_duration, ".1"), 100000000);
	assert_int_equal(parsed(parse_duration, "0"), 0);
}

TEST(sizes_and_percentages_parse)
{
	struct error error;
	double share = 0;

	assert_int_equal(parsed(parse_size, "4096"), 4096);
	assert_int_equal(parsed(parse_size, "512K"), 512 << 10);
	assert_int_equal(parsed(parse_size, "1MiB"), 1 << 20);
	assert_int_equal(parsed(parse_size, "1mb"), 1 << 20);
	assert_int_equal(parse_percent("-x", "2", &share, &error), 0);
	assert_close(share, 0.02, 1e-15);
	assert_int_equal(parse_percent("-x", "0.5%", &share, &error), 0);
	assert_close(share, 0.005, 1e-15);
}

TEST(junk_is_refused_with_the_option_and_a_cure)
{
	static const char *const junk[] = {
		"",    " ",    ".",	    "-1",  "+1",    "nan",
		"inf", "0x10", "1e3",	    "1,5", "1.2.3", "5 5",
		"5s5", "5|s",  "5 parsecs", "ms",  "2%%",   "99999999999999999999"
	};
	struct error error;
	uint64_t value;
	double share;

	for (size_t i = 0; i < sizeof(junk) / sizeof(*junk); i++) {
		assert_int_equal(parse_size("-x", junk[i], &value, &error), -EINVAL);
		assert_int_equal(parse_percent("-x", junk[i], &share, &error), -EINVAL);
		assert_int_equal(parse_duration("--min-pause", junk[i], &value, &error), -EINVAL);
		assert_non_null(strstr(error.cause, "--min-pause"));
		assert_non_null(strstr(error.cure, "500ms"));
	}
	/* It would otherwise mean 0, which callers take for "none". */
	assert_int_equal(parse_duration("-x", "0.1ns", &value, &error), -EINVAL);
}

TEST(figures_round_into_the_next_unit)
{
	assert_string_equal(format_duration(310000).text, "310 µs");
	assert_string_equal(format_duration(999700).text, "1 ms");
	assert_string_equal(format_duration(1.312e9).text, "1.31 s");
	assert_string_equal(format_duration(125e9).text, "2 min 5 s");
	assert_string_equal(format_duration(3599.9e9).text, "1 h");
	assert_string_equal(format_duration(NAN).text, "?");
	assert_string_equal(format_size(1017).text, "1017 B");
	assert_string_equal(format_size(1048575).text, "1 MiB");
	assert_string_equal(format_size(4.3 * 0x1p30).text, "4.3 GiB");
	assert_string_equal(format_rough_size(355.2 * 0x1p20).text, "360 MiB");
	assert_string_equal(format_count(999).text, "999");
	assert_string_equal(format_amount(2209.6).text, "2,210");
	assert_string_equal(format_amount(2e30).text, "2e+30");
	assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(format_percent(0.1056).text, "10.6%");
	assert_string_equal(format_percent(1e-7).text, "<0.01%");
}

TEST(timestamps_carry_the_local_offset)
{
	setenv("TZ", "NST3:30", 1);
	assert_string_equal(format_timestamp(UINT64_C(1700000000012345678)).text,
			    "2023-11-14T18:43:20.012345-03:30");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_parse_as_people_type_them),
		cmocka_unit_test(sizes_and_percentages_parse),
		cmocka_unit_test(junk_is_refused_with_the_option_and_a_cure),
		cmocka_unit_test(figures_round_into_the_next_unit),
		cmocka_unit_test(timestamps_carry_the_local_offset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
