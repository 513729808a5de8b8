/* What a runtime tells the user that it cannot do. */
#include <string.h>

#include "runtime/runtime.h"
#include "unit.h"
#include "util/text.h"

TEST(every_lack_is_told_once)
{
	struct runtime_facts facts = { 0 };

	runtime_facts__lack(&facts, "No %s.", "stacks");
	runtime_facts__lack(&facts, "No pauses.");
	runtime_facts__lack(&facts, "No %s.", "stacks");
	assert_string_equal(facts.problem, "No stacks. No pauses.");
}

TEST(too_many_lacks_end_by_saying_so)
{
	struct runtime_facts facts = { 0 };

	for (int i = 0; i < 500; i++)
		runtime_facts__lack(&facts, "Site %d is not traced.", i);
	assert_true(text_starts_with(facts.problem, "Site 0 is not traced. Site 1 is"));
	assert_true(text_ends_with(facts.problem, "traced. More is missing than can be listed."));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_lack_is_told_once),
		cmocka_unit_test(too_many_lacks_end_by_saying_so),
	};

	return cmocka_run_group_tests_name("runtime_facts", tests, NULL, NULL);
}
