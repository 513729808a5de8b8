/* Symbols as the reports show them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "stack/demangle.h"

static void assert_shown_as(const char *symbol, const char *expected)
{
	char name[256];

	demangle(symbol, name, sizeof(name));
	assert_string_equal(name, expected);
}

static void drops_parameters_and_hashes(void **state)
{
	(void)state;
	assert_shown_as("_Znwm", "operator new");
	assert_shown_as("_ZNSt6vectorIiSaIiEE9push_backERKi",
			"std::vector<int, std::allocator<int> >::push_back");
	assert_shown_as("_ZN5alloc7raw_vec11finish_grow17h1b2c3d4e5f607182E",
			"alloc::raw_vec::finish_grow");
	assert_shown_as("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar");
	/* libiberty hands over the empty name of this crate as NULL. */
	assert_shown_as("_RNvC03bar", "::bar");
}

static void merges_the_pieces_of_a_function(void **state)
{
	(void)state;
	assert_shown_as("parse.cold", "parse");
	assert_shown_as("parse.part.0.isra.1", "parse");
	assert_shown_as("_ZN1a1bEv.constprop.0", "a::b");
	assert_shown_as("main.reader.part", "main.reader.part");
	assert_shown_as("camlStdlib.part_123", "camlStdlib.part_123");
}

static void leaves_what_it_cannot_read(void **state)
{
	(void)state;
	assert_shown_as("_ZN3foo", "_ZN3foo");
	assert_shown_as("_R", "_R");
	assert_shown_as("_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE", "_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE");
}

static void cuts_a_name_that_expands_without_end(void **state)
{
	char symbol[1024] = "_Z1fI1aIiiE", name[64];

	(void)state;
	/* Each template argument holds the one before it twice. */
	for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *last; last++)
		sprintf(symbol + strlen(symbol), "S0_IS%c_S%c_E", *last, *last);
	strcat(symbol, "Evv");
	demangle(symbol, name, sizeof(name));
	assert_int_equal(strlen(name), sizeof(name) - 1);
	assert_memory_equal(name, "f<a<int, int>, a<a<int, int>, ", 30);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(drops_parameters_and_hashes),
		cmocka_unit_test(merges_the_pieces_of_a_function),
		cmocka_unit_test(leaves_what_it_cannot_read),
		cmocka_unit_test(cuts_a_name_that_expands_without_end),
	};

	return cmocka_run_group_tests_name("demangle", tests, NULL, NULL);
}
