/* Which of the files that nothing maps are kept. */
#include "elf_fixture.h"
#include "target/elf_private.h"
#include "unit.h"
#include "util/clock.h"

TEST(an_idle_file_goes_when_it_is_deleted_changed_or_long_unused)
{
	static const char *const names[] = { "deleted", "changed", "unused" };
	struct fixture *fixture = *state;
	struct elf_file *mapped;

	build_library("mapped", "", "int f(void) { return 1; }");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		run("cp mapped %s", names[i]);
		elf_file__put(fixture__open(fixture, names[i]));
	}
	mapped = fixture__open(fixture, "mapped");
	assert_int_equal(elf_cache__sweep(fixture->cache, now_ns()), 0);
	run("rm deleted mapped && echo >>changed");
	assert_int_equal(elf_cache__sweep(fixture->cache, now_ns()), 2);
	assert_int_equal(elf_cache__sweep(fixture->cache, now_ns() + NS_PER_HOUR), 1);
	elf_file__put(mapped);
	assert_int_equal(elf_cache__sweep(fixture->cache, now_ns()), 1);
}

TEST(idle_files_are_bounded_in_bytes_whoever_owns_them)
{
	struct fixture *fixture = *state;
	struct elf_file *files[5];
	char name[16];

	build_library("original", "", "int f(void) { return 1; }");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		snprintf(name, sizeof(name), "copy%zu", i);
		run("cp original %s", name);
		files[i] = fixture__open(fixture, name);
		files[i]->charged += 30 << 20;
		elf_budget__charge(files[i]->budget, geteuid(), 30 << 20);
	}
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		elf_file__put(files[i]);
	assert_int_equal(elf_cache__sweep(fixture->cache, now_ns()), 3);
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
		fixture_test(an_idle_file_goes_when_it_is_deleted_changed_or_long_unused),
		fixture_test(idle_files_are_bounded_in_bytes_whoever_owns_them),
		cmocka_unit_test(a_budget_holds_for_each_user_and_for_all_but_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
