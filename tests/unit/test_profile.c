/* The model: weights and totals, its limits, and merging. */
#include "profiles.h"

static struct heap_profile *only_heap(struct profile *profile)
{
	return profile__heap(profile, profile__add_process(profile, 1, "app", 0), "toy");
}

static const struct heap_profile *heap_of(const struct profile *profile, size_t process)
{
	return profile->processes.items[process]->heaps.items[0];
}

TEST(samples_are_scaled_to_the_total_and_lost_ones_are_not)
{
	struct profile *profile = profile__new();
	struct heap_profile *heap = only_heap(profile);
	uint64_t seed = 1;
	uint32_t stack = random_stack(profile, &seed);

	heap->bytes = 1000;
	heap->objects = 10;
	assert_close(weight_of(heap_profile__sites(heap), STACK_UNSAMPLED).amount, 1000, 0);
	profile__add_allocation(profile, heap, STACK_LOST, (struct weight){ 100, 1, 0, 0 });
	assert_close(weight_of(heap_profile__sites(heap), STACK_UNSAMPLED).amount, 900, 0);
	profile__add_allocation(profile, heap, stack, (struct weight){ 300, 3, 1, 60000 });
	assert_close(weight_of(heap_profile__sites(heap), stack).variance, 9 * 60000, 0);
	assert_close(weight_of(heap_profile__sites(heap), stack).amount, 900, 0);
	assert_close(weight_of(heap_profile__sites(heap), stack).objects, 9, 0);
	assert_close(weight_of(heap_profile__sites(heap), STACK_NONE).amount, 1000, 0);
	heap->bytes = NAN;
	assert_close(weight_of(heap_profile__sites(heap), stack).amount, 300, 0);
	profile__free(profile);
}

TEST(a_pause_stack_stands_for_no_more_than_it_was_told)
{
	struct profile *profile = profile__new();
	struct process_profile *process = profile__add_process(profile, 1, "app", 0);
	struct pause_profile *kind = profile__pause_kind(profile, process, "toy", "full");
	uint64_t seed = 1;
	uint32_t stack = random_stack(profile, &seed);

	for (uint64_t i = 0; i < 20; i++) {
		struct pause pause = {
			NULL, i * 1000, i * 1000 + 100 + i, 100, 1, i ? 0 : stack, 4
		};

		profile__add_pause(profile, process, kind, &pause);
	}
	assert_close(weight_of(pause_profile__sites(kind), stack).amount, 400, 0);
	assert_close(weight_of(pause_profile__sites(kind), STACK_UNSAMPLED).amount, 1600, 0);
	assert_int_equal(process->longest.items[0].length_ns, 119);
	assert_int_equal(process_profile__longest_floor(process), 110);
	profile__free(profile);
}

TEST(a_long_pause_keeps_its_time_when_samples_of_short_ones_say_too_much)
{
	struct profile *profile = profile__new();
	struct process_profile *process = profile__add_process(profile, 1, "app", 0);
	struct pause_profile *kind = profile__pause_kind(profile, process, "toy", "full");
	uint64_t seed = 1;
	uint32_t rare = random_stack(profile, &seed);
	uint32_t common = random_stack(profile, &seed);

	profile__add_pause(profile, process, kind,
			   &(struct pause){ NULL, 0, 900, 900, 1, rare, 1 });
	for (uint64_t i = 1; i <= 10; i++) {
		struct pause pause = { NULL, i * 1000, i * 1000 + 100, 100, 1, i == 1 ? common : 0,
				       20 };

		profile__add_pause(profile, process, kind, &pause);
	}
	assert_close(weight_of(pause_profile__sites(kind), rare).amount, 900, 0);
	assert_close(weight_of(pause_profile__sites(kind), common).amount, 1000, 0);
	profile__free(profile);
}

TEST(totals_stay_right_whichever_table_overflows)
{
	static const size_t tables[] = { offsetof(struct profile_limits, frames),
					 offsetof(struct profile_limits, stacks),
					 offsetof(struct profile_limits, sites) };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		struct profile_limits limits = tracing_limits;
		struct profile *profile;
		uint64_t overflowed = 0;

		*(size_t *)((char *)&limits + tables[i]) = 16;
		profile = random_profile(&limits, 1);
		vec_for_each(process, &profile->processes) {
			struct site_iter heap = heap_profile__sites((*process)->heaps.items[0]);
			struct site_iter pauses = pause_profile__sites((*process)->pauses.items[0]);

			assert_close(weight_of(heap, STACK_NONE).amount, 1000000, 1e-12);
			overflowed += weight_of(heap, STACK_OVERFLOW).samples +
				      weight_of(pauses, STACK_OVERFLOW).samples;
		}
		assert_true(overflowed > 0);
		assert_int_equal(profile->lost.overflowed_samples, overflowed);
		profile__free(profile);
	}
}

TEST(programs_keep_their_names_when_frames_have_used_up_the_strings)
{
	struct profile_limits limits = tracing_limits;
	struct profile *profile;

	limits.string_bytes = 0;
	profile = random_profile(&limits, 1);
	assert_int_equal(profile__string(profile, "one more"), STRING_OVERFLOW);
	assert_true(profile->lost.names > 0);
	assert_string_equal(profile__text(profile, profile->processes.items[1]->comm), "second");
	profile__free(profile);
}

TEST(retired_processes_fold_by_program_and_lose_nothing)
{
	struct profile_limits limits = tracing_limits;
	uint64_t seed = 1, instances = 0, stopped = 0, pauses = 0;
	struct profile *profile;
	double bytes = 0;

	limits.processes = 3;
	limits.programs = 2;
	profile = profile__new_with(&limits);
	for (int pid = 1; pid <= 40; pid++) {
		char comm[] = { (char)('a' + pid % 4), '\0' };
		struct process_profile *process = add_random_process(profile, pid, comm, &seed);

		stopped += process->stopped_ns;
		profile__retire_process(profile, process);
	}
	assert_int_equal(profile->processes.count, 3 + 2 + 1);
	vec_for_each(process, &profile->processes) {
		instances += (*process)->instances;
		stopped -= (*process)->stopped_ns;
		pauses += (*process)->pauses.items[0]->lengths.count;
		bytes += weight_of(heap_profile__sites((*process)->heaps.items[0]), STACK_NONE)
				 .amount;
	}
	assert_int_equal(instances, 40);
	assert_int_equal(stopped, 0);
	assert_int_equal(pauses, 4000);
	assert_close(bytes, 40e6, 1e-12);
	for (size_t i = 0; i < 4000; i++) {
		const struct pause_record *record = timeline__at(&profile->timeline, i);

		assert_int_equal(record->kind->process->pid, record->tid <= 3 ? record->tid : 0);
	}
	profile__free(profile);
}

TEST(unknown_stays_unknown_and_estimated_stays_estimated)
{
	struct profile_limits limits = tracing_limits;
	struct profile *profile;
	uint64_t seed = 1;

	limits.processes = 0;
	profile = profile__new_with(&limits);
	for (int pid = 1; pid <= 3; pid++) {
		struct process_profile *process = add_random_process(profile, pid, "app", &seed);
		struct heap_profile *heap = process->heaps.items[0];

		if (pid == 2) {
			heap->method = METHOD_BURST;
			heap->estimated = true;
			heap->bytes = heap->bytes_low = heap->bytes_high = NAN;
		}
		profile__retire_process(profile, process);
	}
	assert_true(isnan(heap_of(profile, 0)->bytes));
	assert_true(heap_of(profile, 0)->estimated);
	assert_int_equal(heap_of(profile, 0)->method, METHOD_BURST);
	assert_close(heap_of(profile, 0)->bytes_low, 2e6, 0);
	profile__free(profile);
}

TEST(folded_processes_pool_their_effective_samples_and_their_coverage)
{
	struct profile_limits limits = tracing_limits;
	struct profile *profile;
	uint64_t seed = 1;

	limits.processes = 0;
	profile = profile__new_with(&limits);
	for (int pid = 1; pid <= 2; pid++) {
		struct process_profile *process = add_random_process(profile, pid, "app", &seed);
		struct heap_profile *heap = process->heaps.items[0];

		process->traced_ns = pid == 1 ? 1000 : 3000;
		heap->bytes = pid == 1 ? 1e6 : 3e6;
		heap->coverage = pid == 1 ? 1 : 0.2;
		heap->leaves_out = pid == 1 ? 0 : profile__label(profile, "small objects");
		profile__retire_process(profile, process);
	}
	assert_close(heap_of(profile, 0)->effective_samples, 75 * 16.0 / (1 + 9), 1e-9);
	assert_close(heap_of(profile, 0)->coverage, 0.4, 1e-9);
	assert_string_equal(profile__text(profile, heap_of(profile, 0)->leaves_out),
			    "small objects");
	profile__free(profile);
}

static uint64_t time_of_longest(const struct profile *profile, size_t process)
{
	return profile->processes.items[process]->longest.items[0].start_ns - profile->start_ns +
	       profile->start_unix_ns;
}

TEST(a_merge_keeps_stacks_and_times_of_day_whichever_began_first)
{
	for (uint64_t round = 1; round <= 10; round++) {
		struct profile *into = random_profile(&reading_limits, round);
		struct profile *from = random_profile(&reading_limits, round + 100);
		uint64_t own_time = time_of_longest(into, 0);
		uint32_t stacks[2];

		from->lost.pauses = 7;
		from->start_unix_ns += round % 2 ? UINT64_C(1) << 58 : -(UINT64_C(1) << 58);
		profile__merge(into, from);
		assert_int_equal(into->processes.count, 4);
		assert_int_equal(into->duration_ns, 2000000000);
		assert_int_equal(into->lost.pauses, 7);
		assert_int_equal(timeline__count(&into->timeline), 400);
		assert_int_equal(time_of_longest(into, 0), own_time);
		assert_int_equal(time_of_longest(into, 3), time_of_longest(from, 1));
		for (uint64_t i = 0; i < 200; i++) {
			stacks[0] = random_stack(into, &(uint64_t){ i << 56 });
			stacks[1] = random_stack(from, &(uint64_t){ i << 56 });
			assert_close(
				weight_of(heap_profile__sites(heap_of(into, 2)), stacks[0]).amount,
				weight_of(heap_profile__sites(heap_of(from, 0)), stacks[1]).amount,
				0);
		}
		profile__free(into);
		profile__free(from);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_are_scaled_to_the_total_and_lost_ones_are_not),
		cmocka_unit_test(a_pause_stack_stands_for_no_more_than_it_was_told),
		cmocka_unit_test(
			a_long_pause_keeps_its_time_when_samples_of_short_ones_say_too_much),
		cmocka_unit_test(totals_stay_right_whichever_table_overflows),
		cmocka_unit_test(programs_keep_their_names_when_frames_have_used_up_the_strings),
		cmocka_unit_test(retired_processes_fold_by_program_and_lose_nothing),
		cmocka_unit_test(unknown_stays_unknown_and_estimated_stays_estimated),
		cmocka_unit_test(folded_processes_pool_their_effective_samples_and_their_coverage),
		cmocka_unit_test(a_merge_keeps_stacks_and_times_of_day_whichever_began_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
