/* Tables on which libdw would spend too much, and the budget that files share. */
#include "elf_fixture.h"
#include "unit.h"

#include <errno.h>

#include "stack/cfi_check.h"
#include "stack/dwarf_check.h"
#include "target/elf_budget.h"

static void open_tables(struct fixture *fixture, const char *directives, bool with_index,
			struct dwarf_view *view)
{
	static const char *const names[] = { ".eh_frame_hdr", ".eh_frame", NULL };
	char *source = xasprintf("void f(void) { asm(\"%s\"); }", directives);
	struct elf_file *file;

	unlink("lib.so");
	build_library("lib.so", "", source);
	file = fixture__open(fixture, "lib.so");
	assert_int_equal(dwarf_view__open(view, elf_file__part(file, ELF_PART_MAIN),
					  names + !with_index, 1 << 20),
			 0);
	elf_file__put(file);
	free(source);
}

static void refuses_instructions_just_past_each_limit(void **state)
{
	static const struct {
		const char *directives;
		int verdict;
	} cases[] = {
		{ ".cfi_undefined 255; .rept 64; .cfi_remember_state; .endr; "
		  ".cfi_escape 0x0f, 0x80, 2; .rept 256; .cfi_escape 0x0a; .endr",
		  0 },
		{ ".cfi_undefined 256", -E2BIG },
		{ ".rept 65; .cfi_remember_state; .endr", -E2BIG },
		{ ".cfi_escape 0x0f, 0x81, 2; .rept 257; .cfi_escape 0; .endr", -E2BIG },
		{ ".rept 32768; .cfi_escape 0, 0, 0, 0, 0, 0, 0, 0; .endr; .cfi_undefined 1",
		  -E2BIG },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct dwarf_view view;

		open_tables(*state, cases[i].directives, i % 2, &view);
		assert_int_equal(cfi_check(&view), cases[i].verdict);
		dwarf_view__close(&view);
	}
}

static void refuses_an_index_that_points_into_an_entry(void **state)
{
	struct dwarf_view view;
	int32_t *index;

	open_tables(*state, "", true, &view);
	index = (int32_t *)(view.bytes + dwarf_view__header(&view, ".eh_frame_hdr")->sh_offset);
	assert_int_equal(cfi_check(&view), 0);
	index[4] += 8;
	assert_int_equal(cfi_check(&view), -EINVAL);
	dwarf_view__close(&view);
}

static void counts_units_even_if_they_have_no_abbreviations(void **state)
{
	static const char *const names[] = { ".debug_info", ".debug_abbrev", NULL };
	struct dwarf_view view;
	struct elf_file *file;
	Dwarf *dwarf;

	build_library("lib.so", "",
		      "asm(\".section .debug_abbrev; .byte 0; .section .debug_info; .rept 1000; "
		      ".long 8; .short 4; .long 0; .byte 8, 0; .endr; .text\");");
	file = fixture__open(*state, "lib.so");
	assert_int_equal(
		dwarf_view__open(&view, elf_file__part(file, ELF_PART_MAIN), names, 1 << 20), 0);
	dwarf = dwarf_begin_elf(view.elf, DWARF_C_READ, NULL);
	assert_int_equal(dwarf_check_abbreviations(&view, dwarf, 200000), 0);
	assert_int_equal(dwarf_check_abbreviations(&view, dwarf, 100000), -E2BIG);
	dwarf_end(dwarf);
	dwarf_view__close(&view);
	elf_file__put(file);
}

TEST(a_budget_holds_for_each_user_and_for_all_but_root)
{
	struct elf_budget *budget = elf_budget__new();

	elf_budget__charge(budget, 0, ELF_BUDGET_OF_ALL);
	elf_budget__charge(budget, 1000, ELF_BUDGET_OF_USER);
	assert_true(elf_budget__spent(budget, 1000) >= 1 && elf_budget__spent(budget, 1001) < 1);
	elf_budget__charge(budget, 1001, ELF_BUDGET_OF_USER);
	assert_true(elf_budget__spent(budget, 1002) >= 1 && elf_budget__spent(budget, 0) < 1);
	elf_budget__charge(budget, 1000, -(int64_t)ELF_BUDGET_OF_USER);
	assert_true(elf_budget__spent(budget, 1000) < 1);
	elf_budget__put(budget);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(refuses_instructions_just_past_each_limit),
		fixture_test(refuses_an_index_that_points_into_an_entry),
		fixture_test(counts_units_even_if_they_have_no_abbreviations),
		cmocka_unit_test(a_budget_holds_for_each_user_and_for_all_but_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
