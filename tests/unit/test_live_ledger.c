/* The range of the live bytes, in cases that a real trace meets only by chance. */
#include "profile/live_ledger.h"
#include "unit.h"
#include "util/alloc.h"

#define MIB (1024.0 * 1024)

/* Keeps one exact block, and frees the other. */
static double error_after_freeing(struct live_block freed)
{
	struct live_block kept = { .born_ns = 1, .bytes = 100, .objects = 1, .is_exact = true };
	struct live_profile *live = xcalloc(1, sizeof(*live));
	struct live_ledger *ledger = live_ledger__new();
	double error;

	live_ledger__add(ledger, &kept);
	live_ledger__add(ledger, &freed);
	live_ledger__remove(ledger, &freed, 2);
	live_ledger__publish(ledger, 3, true, live);
	assert_close(live->bytes, 100, 1e-9);
	error = live->bytes_error;
	live_profile__free(live);
	live_ledger__free(ledger);
	return error;
}

TEST(sparse_sampling_widens_the_range_though_none_of_its_samples_is_live)
{
	struct live_block sample = { .born_ns = 1, .bytes = 32 * MIB, .objects = 100000 };

	assert_close(error_after_freeing(sample) / MIB, 32, 0.01);
}

TEST(exact_blocks_leave_no_range)
{
	struct live_block block = {
		.born_ns = 1, .bytes = 32 * MIB, .objects = 1, .is_exact = true
	};

	assert_true(error_after_freeing(block) == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			sparse_sampling_widens_the_range_though_none_of_its_samples_is_live),
		cmocka_unit_test(exact_blocks_leave_no_range),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
