/* The weights of HotSpot's slow allocations, on a model of its TLABs and seeded programs. */
#include "unit.h"

#include "gctrace/runtime/jvm_weight.h"
#include "util/alloc.h"

#define KIB 1024UL
#define TLAB_SIZE (256 * KIB)
#define WASTE_FRACTION 64
#define WASTE_INCREMENT 32
#define PROGRAM_BYTES (4000 * KIB * KIB)
#define SMALL_SIZE 512

/* Runs of small objects and runs of arrays, which take turns at random. */
struct program {
	uint64_t small_run;
	uint64_t array_size;
	uint64_t array_run;
	double array_chance;
};

struct thread {
	uint64_t region_size; /* no TLAB crosses the end of one */
	struct jvm_request last;
	struct jvm_marks marks;
	uint64_t waste_limit;
};

static uint64_t allocate(struct thread *thread, uint64_t size)
{
	struct jvm_request *request = &thread->last;

	request->allocated += size;
	if (size <= request->room) {
		request->used += size;
		request->room -= size;
		return 0;
	}
	request->size = size;
	request->has_refilled = request->room <= thread->waste_limit;
	thread->waste_limit += WASTE_INCREMENT;
	if (request->has_refilled) {
		uint64_t left;

		request->start += request->used + request->room;
		left = thread->region_size - request->start % thread->region_size;
		request->used = size;
		request->room = left > size ? MIN(TLAB_SIZE, left - size) : TLAB_SIZE;
		thread->waste_limit = TLAB_SIZE / WASTE_FRACTION;
	}
	return jvm_marks__weigh(&thread->marks, request);
}

static void assert_fair(struct program program, uint64_t region_size)
{
	struct thread thread = { .region_size = region_size };
	double truth[2] = { 0 }, weights[2] = { 0 }, all;
	unsigned short seed[3] = { 1, 2, 3 };

	while (thread.last.allocated < PROGRAM_BYTES) {
		bool is_array = erand48(seed) < program.array_chance;
		uint64_t size = is_array ? program.array_size : SMALL_SIZE;
		uint64_t run = is_array ? program.array_run : program.small_run;

		/* Lengths that vary keep a program from falling into step with the TLABs. */
		size = (uint64_t)((0.75 + erand48(seed) / 2) * (double)size);
		for (uint64_t i = 0; i < run; i++) {
			truth[is_array] += (double)size;
			weights[is_array] += (double)allocate(&thread, size);
		}
	}
	all = truth[0] + truth[1];
	assert_close(weights[0] + weights[1], all, 0.001);
	if (fabs(weights[1] - truth[1]) > all * 0.015)
		fail_msg("a share of %.3f came out as %.3f", truth[1] / all, weights[1] / all);
}

static void assert_fair_in_any_heap(struct program program)
{
	assert_fair(program, PROGRAM_BYTES);
	assert_fair(program, 1024 * KIB);
}

TEST(arrays_get_their_share_alone_and_in_runs)
{
	assert_fair_in_any_heap((struct program){ 128, 16 * KIB, 4, 1.0 / 3 });
	assert_fair_in_any_heap((struct program){ 32, 16 * KIB, 1, 0.25 });
	assert_fair_in_any_heap((struct program){ 32, 2 * KIB, 8, 0.25 });
	assert_fair_in_any_heap((struct program){ 200, 100 * KIB, 1, 0.25 });
}

TEST(runs_that_outlast_a_tlab_get_their_share)
{
	assert_fair_in_any_heap((struct program){ 1600, 16 * KIB, 50, 0.25 });
	assert_fair_in_any_heap((struct program){ 16000, 16 * KIB, 500, 0.5 });
}

TEST(few_small_objects_among_arrays_get_their_share)
{
	assert_fair_in_any_heap((struct program){ 20, 100 * KIB, 1, 0.5 });
	assert_fair_in_any_heap((struct program){ 4, 16 * KIB, 1, 0.5 });
}

TEST(objects_larger_than_a_tlab_get_their_share)
{
	assert_fair_in_any_heap((struct program){ 512, 4000 * KIB, 1, 0.05 });
}

TEST(with_no_tlab_each_object_stands_for_itself)
{
	struct jvm_request request = { .allocated = 1000 };
	struct jvm_marks marks = { 0 };

	for (request.size = 16; request.size < 4096; request.size += 8) {
		request.allocated += request.size;
		assert_int_equal(jvm_marks__weigh(&marks, &request), request.size);
	}
}

TEST(the_object_that_fills_a_shared_eden_stands_for_it_unless_it_is_always_seen)
{
	struct jvm_request request = { .size = 64, .allocated = 5000, .shares_eden = true };
	struct jvm_marks marks = { 0 };

	assert_int_equal(jvm_marks__weigh(&marks, &request), 64);
	request.has_filled_eden = true;
	request.size = 4000 * KIB;
	request.allocated += 1000 + request.size;
	assert_int_equal(jvm_marks__weigh(&marks, &request), request.size);
	request.size = 64;
	request.allocated += 2000 + request.size;
	assert_int_equal(jvm_marks__weigh(&marks, &request), 3064);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arrays_get_their_share_alone_and_in_runs),
		cmocka_unit_test(runs_that_outlast_a_tlab_get_their_share),
		cmocka_unit_test(few_small_objects_among_arrays_get_their_share),
		cmocka_unit_test(objects_larger_than_a_tlab_get_their_share),
		cmocka_unit_test(with_no_tlab_each_object_stands_for_itself),
		cmocka_unit_test(
			the_object_that_fills_a_shared_eden_stands_for_it_unless_it_is_always_seen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
