/* The live heap's range and verdict, over many more sampled traces than a real test could take. */
#include "profile/live_tracker.h"
#include "profile/live_verdict.h"
#include "profile/sites.h"
#include "unit.h"
#include "util/alloc.h"
#include "util/clock.h"

#define MIB (1024.0 * 1024)

/* Keeps one exact block, and frees the other. */
static double error_after_freeing(struct live_block freed)
{
	struct live_block kept = { .born_ns = 1, .bytes = 100, .objects = 1, .is_exact = true };
	struct live_profile *live = xcalloc(1, sizeof(*live));
	struct live_tracker *tracker = live_tracker__new();
	double error;

	live_tracker__add(tracker, &kept);
	live_tracker__add(tracker, &freed);
	live_tracker__remove(tracker, &freed, 2);
	live_tracker__publish(tracker, 3, true, live);
	assert_close(live->bytes, 100, 1e-9);
	error = live->bytes_error;
	live_profile__free(live);
	live_tracker__free(tracker);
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

#define TRACES 200
#define STEPS 4000
#define TRACE_NS (2 * NS_PER_S)
#define FOREVER STEPS

enum {
	CHURN_STACK = STACK_UNSAMPLED + 1,
	LEAK_STACK,
	KEPT_STACK,
};

/* A stack that gets a sample with some chance at each step, beside churn that gets 1,500. */
struct shape {
	int per_mille;
	int from, until; /* steps */
	int batch;	 /* it allocates only in the first tenth of each stretch this long */
	int mean_life;	 /* of a block; or 0 */
	int tooth;	 /* all is freed at multiples of this */
	int kept_per_cent;
	bool shares_stack; /* with the churn */
	bool has_many_stacks;
	bool has_leak_beside; /* of 1,000 samples */
	int start_samples;    /* of the churn, at the first step */
};

struct pending {
	struct live_block block;
	int death;
};

static int death_of(const struct shape *shape, int step, uint64_t *seed)
{
	double chance = (double)(random_below(seed, 1000000) + 1) / 1000000;

	if ((int)random_below(seed, 100) < shape->kept_per_cent)
		return FOREVER;
	if (shape->tooth)
		return (step / shape->tooth + 1) * shape->tooth;
	return shape->mean_life ? step + 1 - (int)(log(chance) * shape->mean_life) : FOREVER;
}

static bool allocates_at(const struct shape *shape, int step, uint64_t *seed)
{
	return step >= shape->from && step < (shape->until ?: STEPS) &&
	       (!shape->batch || step % shape->batch < shape->batch / 10) &&
	       (int)random_below(seed, 1000) < shape->per_mille;
}

static struct live_tracker *run(const struct shape *shape, uint64_t seed)
{
	struct live_tracker *tracker = live_tracker__new();
	VEC(struct pending) kept = { 0 };

	for (int step = 0; step < STEPS; step++) {
		uint64_t now = 1 + (uint64_t)step * (TRACE_NS / STEPS);
		struct live_block block = { now, MIB, 1000, CHURN_STACK, 0, false }, churn = block;

		for (size_t i = kept.count; i--;) {
			if (kept.items[i].death != step)
				continue;
			live_tracker__remove(tracker, &kept.items[i].block, now);
			kept.items[i] = kept.items[--kept.count];
		}
		for (int n = step ? random_below(&seed, STEPS) < 1500 : shape->start_samples; n > 0;
		     n--) {
			churn.site = CHURN_STACK;
			live_tracker__add(tracker, &churn);
			live_tracker__remove(tracker, &churn, now);
		}
		if (shape->has_leak_beside && step % 4 == 0) {
			churn.site = LEAK_STACK;
			live_tracker__add(tracker, &churn);
		}
		if (!allocates_at(shape, step, &seed))
			continue;
		if (!shape->shares_stack)
			block.site = KEPT_STACK + (shape->has_many_stacks ? (uint32_t)step : 0);
		live_tracker__add(tracker, &block);
		vec_push(&kept, (struct pending){ block, death_of(shape, step, &seed) });
	}
	vec_free(&kept);
	return tracker;
}

static enum live_verdict simulate(const struct shape *shape, uint64_t seed,
				  struct live_profile *live)
{
	struct live_tracker *tracker = run(shape, seed);
	enum live_verdict verdict = live_tracker__publish(tracker, TRACE_NS, true, live);

	live_tracker__free(tracker);
	return verdict;
}

/* In how many of the traces it got that verdict. */
static int count(struct shape shape, enum live_verdict wanted)
{
	int found = 0;

	for (uint64_t seed = 1; seed <= TRACES; seed++) {
		struct live_profile *live = xcalloc(1, sizeof(*live));

		found += simulate(&shape, seed * UINT64_C(0x9e3779b97f4a7c15), live) == wanted;
		live_profile__free(live);
	}
	return found;
}

static void assert_named(struct shape shape)
{
	assert_in_range(count(shape, LIVE_LEAKS), TRACES * 98 / 100, TRACES);
	assert_int_equal(count(shape, LIVE_CLEAR), 0);
}

TEST(a_leak_of_a_hundredth_of_the_samples_is_named)
{
	assert_named((struct shape){ .per_mille = 4 });
	assert_named((struct shape){ .per_mille = 8, .start_samples = 5000 });
	assert_named((struct shape){ .per_mille = 4, .shares_stack = true });
}

TEST(a_leak_is_named_though_it_comes_in_batches_or_its_stack_frees_other_blocks)
{
	assert_named((struct shape){ .per_mille = 300, .batch = 700 });
	assert_named((struct shape){ .per_mille = 100, .mean_life = 50, .kept_per_cent = 10 });
	assert_named((struct shape){ .per_mille = 100, .tooth = 300, .kept_per_cent = 10 });
	assert_named((struct shape){ .per_mille = 200, .mean_life = 600, .kept_per_cent = 60 });
}

TEST(a_leak_that_starts_late_or_has_many_stacks_gets_no_all_clear)
{
	assert_int_equal(count((struct shape){ .per_mille = 40, .from = 3200 }, LIVE_CLEAR), 0);
	assert_int_equal(
		count((struct shape){ .per_mille = 10, .has_many_stacks = true }, LIVE_CLEAR), 0);
}

TEST(what_does_not_keep_rising_is_not_named)
{
	static const struct shape shapes[] = {
		{ .per_mille = 50, .until = 400 },	{ .per_mille = 10, .until = 2000 },
		{ .per_mille = 50, .until = 3000 },	{ .per_mille = 10, .mean_life = 400 },
		{ .per_mille = 200, .mean_life = 100 }, { .per_mille = 100, .mean_life = 800 },
		{ .per_mille = 100, .tooth = 130 },	{ .per_mille = 100, .tooth = 900 },
		{ .per_mille = 100, .tooth = 2100 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
		assert_int_equal(count(shapes[i], LIVE_LEAKS), 0);
}

TEST(a_steady_heap_gets_its_all_clear)
{
	assert_int_equal(count((struct shape){ 0 }, LIVE_CLEAR), TRACES);
	assert_int_equal(count((struct shape){ .per_mille = 50, .until = 400 }, LIVE_CLEAR),
			 TRACES);
	assert_in_range(count((struct shape){ .per_mille = 200, .mean_life = 100 }, LIVE_CLEAR),
			TRACES * 98 / 100, TRACES);
}

TEST(a_leaks_rate_leaves_out_the_steady_blocks_of_its_stack_and_has_an_error)
{
	struct shape shape = { .per_mille = 1000, .mean_life = 100, .kept_per_cent = 5 };
	struct live_profile *live = xcalloc(1, sizeof(*live));
	const struct weight *growth, *now;

	simulate(&shape, 1, live);
	growth = site_table__find(&live->tables[LIVE_GROWTH], KEPT_STACK);
	now = site_table__find(&live->tables[LIVE_NOW], KEPT_STACK);
	assert_non_null(growth);
	assert_close(growth->amount, STEPS * 0.05 * MIB * 30, 0.2);
	assert_close(sqrt(growth->variance) / growth->amount, 1 / sqrt(STEPS * 0.05), 0.2);
	assert_close(now->variance, (double)now->samples * MIB * MIB, 0.01);
	live_profile__free(live);
}

static enum live_verdict judged(struct shape shape, struct live_facts facts)
{
	struct live_profile *live = xcalloc(1, sizeof(*live));
	struct live_tracker *tracker = run(&shape, 1);
	enum live_verdict verdict;

	facts.of_tracker = live_tracker__publish(tracker, TRACE_NS, true, live);
	facts.traced_ns = facts.traced_ns ?: TRACE_NS;
	facts.knows_memory = true;
	facts.first_size = 1000 * MIB;
	live_profile__judge(live, tracker, &facts);
	live_tracker__free(tracker);
	verdict = live->verdict;
	assert_int_equal(live->tables[LIVE_GROWTH].weights.count, verdict == LIVE_LEAKS);
	live_profile__free(live);
	return verdict;
}

TEST(each_doubt_holds_back_the_all_clear)
{
	struct shape steady = { 0 };

	assert_int_equal(judged(steady, (struct live_facts){ .growth = MIB }), LIVE_CLEAR);
	assert_int_equal(judged(steady, (struct live_facts){ .has_gaps = true }), LIVE_GAPS);
	assert_int_equal(judged(steady, (struct live_facts){ .has_stopped = true }), LIVE_STOPPED);
	assert_int_equal(judged(steady, (struct live_facts){ .traced_ns = 1 }), LIVE_TOO_SHORT);
	assert_int_equal(judged(steady, (struct live_facts){ .has_active_neighbour = true }),
			 LIVE_NEIGHBOUR);
	assert_int_equal(judged(steady, (struct live_facts){ .growth = 50 * MIB }),
			 LIVE_MEMORY_GROWS);
	assert_int_equal(judged(steady, (struct live_facts){ .growth = MIB, .late_growth = MIB }),
			 LIVE_MEMORY_GROWS);
}

TEST(a_rise_that_took_no_new_memory_is_not_called_a_leak)
{
	struct shape rising = { .per_mille = 25 };

	assert_int_equal(judged(rising, (struct live_facts){ .growth = MIB }), LIVE_TURNOVER);
	assert_int_equal(judged(rising, (struct live_facts){ .growth = 100 * MIB }), LIVE_LEAKS);
	assert_int_equal(judged(rising, (struct live_facts){ .mapped_growth = 100 * MIB }),
			 LIVE_LEAKS);
}

TEST(a_table_is_not_named_for_the_memory_that_a_leak_beside_it_took)
{
	struct shape both = { .per_mille = 200, .mean_life = 6000, .has_leak_beside = true };
	struct live_profile *live = xcalloc(1, sizeof(*live));

	simulate(&both, 1, live);
	assert_int_equal(live->tables[LIVE_GROWTH].weights.count, 2);
	live_profile__free(live);
	assert_int_equal(judged(both, (struct live_facts){ .growth = 1050 * MIB }), LIVE_LEAKS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			sparse_sampling_widens_the_range_though_none_of_its_samples_is_live),
		cmocka_unit_test(exact_blocks_leave_no_range),
		cmocka_unit_test(a_leak_of_a_hundredth_of_the_samples_is_named),
		cmocka_unit_test(
			a_leak_is_named_though_it_comes_in_batches_or_its_stack_frees_other_blocks),
		cmocka_unit_test(a_leak_that_starts_late_or_has_many_stacks_gets_no_all_clear),
		cmocka_unit_test(what_does_not_keep_rising_is_not_named),
		cmocka_unit_test(a_steady_heap_gets_its_all_clear),
		cmocka_unit_test(
			a_leaks_rate_leaves_out_the_steady_blocks_of_its_stack_and_has_an_error),
		cmocka_unit_test(each_doubt_holds_back_the_all_clear),
		cmocka_unit_test(a_rise_that_took_no_new_memory_is_not_called_a_leak),
		cmocka_unit_test(a_table_is_not_named_for_the_memory_that_a_leak_beside_it_took),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
