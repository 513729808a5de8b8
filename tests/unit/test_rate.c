/* The rates of `top`, from totals that are rough, revised or unknown. */
#include <math.h>

#include "digest/rate.h"
#include "unit.h"

struct watched {
	struct heap_profile heap;
	struct heap_rate rate;
	uint64_t now_ns;
};

/* One refresh, after a second in bursts. */
static struct allocated refresh(struct watched *watched, double total)
{
	struct heap_interval interval = { watched->now_ns, watched->now_ns + NS_PER_S,
					  .cpu_ns = NS_PER_S };
	struct allocated sum = { .bytes = NAN };
	struct heap_profile *heap = &watched->heap;

	heap->method = METHOD_BURST;
	heap->estimated = true;
	heap->bytes = total;
	heap->bytes_low = fmax(total / 2, 0);
	heap->bytes_high = total * 2;
	heap->windows += 8;
	heap->bursts.unwatched_cpu_ns += NS_PER_S;
	watched->now_ns += NS_PER_S;
	heap_profile__cut(heap, &interval, true);
	heap_interval__add(&watched->rate.latest, &interval);
	heap_rate__take(&watched->rate, heap, &sum);
	return sum;
}

TEST(a_total_that_becomes_known_is_not_put_down_to_one_refresh)
{
	struct watched watched = { 0 };
	struct allocated sum;

	for (int i = 0; i < 9; i++)
		assert_string_equal(refresh(&watched, NAN).why_unknown, "too-few-bursts");
	sum = refresh(&watched, 10e6);
	assert_null(sum.why_unknown);
	assert_int_equal(round(sum.bytes), 1000000);
	assert_true(sum.low < 0.51e6 && sum.high > 1.99e6);
	free(watched.heap.mark);
}

TEST(a_rate_from_bursts_follows_a_program_that_slows_down)
{
	struct watched watched = { 0 };
	double total = 0, rate = 0;

	for (int i = 0; i < 100; i++)
		refresh(&watched, total += 1e9);
	for (int i = 0; i < 5; i++)
		rate = refresh(&watched, total += 1e6).bytes;
	assert_int_equal(round(rate), 1000000);
	assert_string_equal(refresh(&watched, total / 2).why_unknown, "revised");
	free(watched.heap.mark);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_total_that_becomes_known_is_not_put_down_to_one_refresh),
		cmocka_unit_test(a_rate_from_bursts_follows_a_program_that_slows_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
