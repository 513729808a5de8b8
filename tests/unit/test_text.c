/* Cleaning of names that a target chose. */
#include <jansson.h>
#include <string.h>

#include "unit.h"
#include "util/text.h"

TEST(harmful_bytes_are_spelled_out)
{
	static const char *const cases[][2] = {
		{ "Vec<µ>::né \\ 😀", "Vec<µ>::né \\ 😀" },
		{ "a\nb\033[2J\177", "a\\x0ab\\x1b[2J\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" }, /* CSI */
		{ "\xe2\x80\xae\xe2\x80\xac",
		  "\\xe2\\x80\\xae\\xe2\\x80\\xac" },		/* right to left, and back */
		{ "\xef\xbf\xbf", "\\xef\\xbf\\xbf" },		/* not XML */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },		/* a surrogate */
		{ "\xc0\xaf", "\\xc0\\xaf" },			/* an overlong slash */
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" }, /* past Unicode */
		{ "cut\xe2\x82", "cut\\xe2\\x82" },
	};
	char out[64];

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		assert_string_equal(text_clean(out, sizeof(out), cases[i][0]), cases[i][1]);
}

TEST(text_is_cut_between_characters)
{
	char out[8];

	assert_string_equal(text_clean(out, sizeof(out), "1234567"), "1234567");
	assert_string_equal(text_clean(out, sizeof(out), "12345678"), "1234…");
	assert_string_equal(text_clean(out, sizeof(out), "123éééé"), "123…");
	assert_string_equal(text_clean(out, sizeof(out), "1\n\n"), "1…");
	assert_string_equal(text_clean(out, 2, "long"), "");
	assert_int_equal(text_width("5 µs"), 4);
	assert_int_equal(text_prefix("5 µs", 3), 4);
}

TEST(any_bytes_become_valid_text_that_is_clean_already)
{
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		size_t size = 1 + random_below(&seed, 64);
		char bytes[24] = "", once[64], twice[64];
		json_t *valid;

		for (size_t i = random_below(&seed, sizeof(bytes)); i--;)
			bytes[i] = (char)(1 + random_below(&seed, 255));
		assert_true(strlen(text_clean(once, size, bytes)) < size);
		assert_string_equal(text_clean(twice, size, once), once);
		valid = json_string(once);
		assert_non_null(valid);
		json_decref(valid);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(harmful_bytes_are_spelled_out),
		cmocka_unit_test(text_is_cut_between_characters),
		cmocka_unit_test(any_bytes_become_valid_text_that_is_clean_already),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
