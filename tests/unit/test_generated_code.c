/* The tables that JIT compilers keep about their code, as they should be and as they may be. */
#include "unit.h"

#include <stdio.h>
#include <string.h>

#include "runtime/jvm/encodings.h"
#include "runtime/v8/positions.h"
#include "stack/code_names.h"

#define RANGES 2000

TEST(the_last_range_that_covers_an_address_names_it)
{
	struct {
		uint64_t start, size;
	} ranges[RANGES];
	struct code_names names = { 0 };
	uint64_t seed = 1;
	char name[16];

	for (int i = 0; i < RANGES; i++) {
		ranges[i].start = random_below(&seed, 1 << 24);
		ranges[i].size = random_below(&seed, UINT64_C(1) << random_below(&seed, 20));
		code_names__add(&names, ranges[i].start, ranges[i].size, name,
				(size_t)sprintf(name, "%d", i), 0);
	}
	code_names__add(&names, UINT64_MAX, 1 << 25, "wraps", 5, 0);
	code_names__add(&names, 0, CODE_NAMES_MAX_SIZE + 1, "huge", 4, 0);
	for (int round = 0; round < 5000; round++) {
		uint64_t address = random_below(&seed, 1 << 24);
		int last = RANGES - 1;

		while (last >= 0 && address - ranges[last].start >= ranges[last].size)
			last--;
		sprintf(name, "%d", last);
		assert_string_equal(code_names__find(&names, address, 0) ?: "-1", name);
	}
	code_names__clear(&names);
}

TEST(a_name_that_may_be_newer_than_the_sample_overrides_no_other)
{
	struct code_names names = { 0 };

	code_names__add(&names, 0, 1 << 20, "old", 3, 10);
	code_names__add(&names, 0, 8, "new", 3, 20);
	code_names__add(&names, 0, 8, "new", 3, 30);
	code_names__add(&names, 1 << 20, 8, "only", 4, 30);
	assert_null(code_names__find(&names, 0, 19));
	assert_string_equal(code_names__find(&names, 0, 20), "new");
	assert_string_equal(code_names__find(&names, 8, 19), "old");
	assert_string_equal(code_names__find(&names, 1 << 20, 19), "only");
	code_names__drop_older_half(&names);
	assert_null(code_names__find(&names, 0, 19));
	assert_string_equal(code_names__find(&names, 0, 30), "new");
	code_names__clear(&names);
}

static void assert_spelled(const char *internal, size_t size, const char *expected)
{
	char *name = xmalloc(size);

	jvm_spell_class(internal, name, size);
	assert_string_equal(name, expected);
	free(name);
}

TEST(classes_are_spelled_as_in_java)
{
	assert_spelled("[[Ljava/lang/String;", 64, "java.lang.String[][]");
	assert_spelled("[J", 64, "long[]");
	assert_spelled("J", 64, "J");
	assert_spelled("a/B$$Lambda+0x000012345678", 64, "a.B$$Lambda");
	assert_spelled("[[[[\xff", 4, "\xff[]");
}

TEST(a_table_of_java_lines_is_whole_or_not_used)
{
	/* A long step to line 300; 5 bytecodes and 1 line on; a long step back to line 299. */
	static const uint8_t table[] = { 0xff, 0, 216, 6, 5 << 3 | 1, 0xff, 8, 3, 0 };

	for (size_t size = 0; size <= sizeof(table); size++) {
		struct jvm_stream stream = { table, table + size, false, false };
		bool is_whole = size == sizeof(table);
		jvm_lines lines = { 0 };

		jvm_stream__lines(&stream, &lines);
		assert_int_equal(jvm_lines__find(&lines, 4), is_whole ? 300 : 0);
		assert_int_equal(jvm_lines__find(&lines, 5), is_whole ? 301 : 0);
		assert_int_equal(jvm_lines__find(&lines, 99), is_whole ? 299 : 0);
		vec_free(&lines);
	}
}

TEST(a_call_in_v8_has_the_inlining_of_the_entry_before_it)
{
	/* Inlining 2 from offset 4, and the outermost function from offset 10. */
	static const uint8_t table[] = { 4 << 1, 0x80, 0x80, 0x80, 0x80, 0x30,
					 6 << 1, 0xff, 0xff, 0xff, 0xff, 0x2f };
	struct v8_positions positions = { .table = table, .table_size = sizeof(table) };

	assert_int_equal(v8_positions__of_call(&positions, 4), -1);
	assert_int_equal(v8_positions__of_call(&positions, 10), 2);
	assert_int_equal(v8_positions__of_call(&positions, 11), -1);
	positions.table_size--;
	assert_int_equal(v8_positions__of_call(&positions, 10), -1);
}

TEST(random_code_and_positions_are_read_within_their_bounds)
{
	uint64_t seed = 2;

	for (int round = 0; round < 2000; round++) {
		size_t size = 1 + random_below(&seed, 200);
		uint8_t *bytes = xmalloc(size);
		struct v8_positions positions = { bytes, size, round % 2, bytes, size };

		for (size_t i = 0; i < size; i++)
			bytes[i] = (uint8_t)random_below(&seed, 256);
		assert_in_range(
			1 + v8_positions__of_slow_path(&positions, random_below(&seed, 300)), 0,
			UINT16_MAX);
		free(bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_range_that_covers_an_address_names_it),
		cmocka_unit_test(a_name_that_may_be_newer_than_the_sample_overrides_no_other),
		cmocka_unit_test(classes_are_spelled_as_in_java),
		cmocka_unit_test(a_table_of_java_lines_is_whole_or_not_used),
		cmocka_unit_test(a_call_in_v8_has_the_inlining_of_the_entry_before_it),
		cmocka_unit_test(random_code_and_positions_are_read_within_their_bounds),
	};

	return cmocka_run_group_tests_name("generated_code", tests, NULL, NULL);
}
