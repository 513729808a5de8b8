#include <string.h>

#include "runtime/ghc/names.h"
#include "unit.h"

static void assert_named(const char *symbol, const char *expected)
{
	struct ghc_name name;

	assert_true(ghc_parse_symbol(symbol, &name));
	assert_string_equal(name.text, expected);
}

TEST(symbols_are_decoded)
{
	assert_named("Main_main_info", "Main.main");
	assert_named("base_GHCziBase_zpzp_info", "GHC.Base.++");
	assert_named("containerszm0zi6_DataziMap_zdwinsertzq_info", "Data.Map.insert'");
	assert_named("QuickCheckzm2_TestziQuickCheck_sizzed_slow", "Test.QuickCheck.sized");
	assert_named("ZCMain_main_info", ":Main.main");
	assert_named("ghczmprim_GHCziTuple_Z3T_info", "GHC.Tuple.(,,)");
	assert_named("Main_Z2H_info", "Main.(#,#)");
	assert_named("Main_z3bbUzuz2218U_info", "Main.\u03bb_\u2218");
	assert_named("Main_sat_s1Ab_info", "Main.sat_s1Ab");
}

TEST(other_symbols_get_no_name)
{
	static const char *const symbols[] = {
		"",
		"_info",
		"malloc",
		"get_info",
		"Main_info",
		"Main__info",
		"stg_ap_p_info",
		"png_read_info",
		"Main_z_info",
		"Main_zx_info",
		"Main_z0U_info",
		"Main_z110000U_info",
		"Main_Z99999999999999999999T_info",
	};
	struct ghc_name name;

	for (size_t i = 0; i < sizeof(symbols) / sizeof(*symbols); i++)
		assert_false(ghc_parse_symbol(symbols[i], &name));
}

TEST(a_long_name_is_cut)
{
	char symbol[4 * MAX_GHC_NAME] = "Main_";
	struct ghc_name name;

	strcpy((char *)memset(symbol + 5, 'a', 2UL * MAX_GHC_NAME) + 2UL * MAX_GHC_NAME, "_info");
	assert_true(ghc_parse_symbol(symbol, &name));
	assert_int_equal(strlen(name.text), MAX_GHC_NAME - 1);
}

TEST(a_constructor_is_told_from_its_module)
{
	static const char *const cases[][3] = {
		{ "containers-0.6.4.1:Data.Map.Internal.Bin", "Data.Map.Internal.Bin",
		  "Data.Map.Internal" },
		{ "ghc-prim:GHC.Types.:", "GHC.Types.:", "GHC.Types" },
		{ "base:GHC.Generics.:.:", "GHC.Generics.:.:", "GHC.Generics" },
		{ "main:A'_1.(,)", "A'_1.(,)", "A'_1" },
		{ "DEAD_WEAK", "DEAD_WEAK", "" },
	};
	struct ghc_name name;

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		ghc_parse_constructor(cases[i][0], &name);
		assert_string_equal(name.text, cases[i][1]);
		assert_int_equal(name.module_length, strlen(cases[i][2]));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_are_decoded),
		cmocka_unit_test(other_symbols_get_no_name),
		cmocka_unit_test(a_long_name_is_cut),
		cmocka_unit_test(a_constructor_is_told_from_its_module),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
