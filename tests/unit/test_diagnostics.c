/* More diagnostics than there is room for, and whose they are. */
#include <errno.h>

#include "profile/diagnose.h"
#include "profile/profile.h"
#include "unit.h"

/* How many of those that a report on `process` shows, or on all with NULL, hold these words. */
static size_t count_shown(const struct profile *profile, struct process_profile *process,
			  const char *words)
{
	diagnostic_marks unlisted = { 0 };
	diagnostic_refs shown = { 0 };
	size_t count = 0;

	diagnostics__mark_unlisted(profile, &unlisted);
	diagnostics__select(profile, &process, !!process, &unlisted, &shown);
	vec_free(&unlisted);
	vec_for_each(diagnostic, &shown)
		count += !!strstr((*diagnostic)->text, words);
	vec_free(&shown);
	return count;
}

static uint64_t count_raised(const struct profile *profile, const char *code)
{
	return profile->diagnostics.counts[diagnostic_kind__find(code) - diagnostic_kinds];
}

static void fail_probes(struct profile *profile, int pid, int file)
{
	char path[32];

	snprintf(path, sizeof(path), "/lib/%d.so", file);
	diagnose_probes_failed(about_runtime(profile, pid, "mine"), path, -EIO);
}

TEST(a_noisy_process_pushes_out_only_its_own_and_only_those_of_its_commonest_code)
{
	struct profile *profile = profile__new();
	struct process_profile *quiet = profile__add_process(profile, 1, "quiet", 0);
	struct process_profile *noisy = profile__add_process(profile, 2, "noisy", 0);

	fail_probes(profile, 1, 0);
	diagnose_too_many_mappings(about_process(profile, 2));
	for (int i = 0; i < 6000; i++)
		fail_probes(profile, 2, i % 2000);
	assert_int_equal(count_shown(profile, quiet, ""), 1);
	assert_int_equal(count_shown(profile, quiet, "/lib/0.so"), 1);
	assert_int_equal(count_shown(profile, noisy, "/lib/0.so"), 0);
	assert_int_equal(count_shown(profile, noisy, "/lib/1999.so"), 1);
	assert_int_equal(count_shown(profile, noisy, "too many places"), 1);
	assert_int_equal(count_shown(profile, noisy, "") + profile->lost.notes, 2001);
	assert_int_equal(count_raised(profile, "probes_failed"), 2001);
	profile__free(profile);
}

TEST(a_flood_of_processes_is_bounded_and_leaves_the_rare_ones_on_show)
{
	struct profile *profile = profile__new();

	diagnose_children_left_out(about_trace(profile));
	diagnose_shadow_stack(about_process(profile, 1));
	for (int pid = 1; pid <= 1500; pid++)
		diagnose_probes_moved(about_process(profile, pid));
	assert_int_equal(profile->diagnostics.list.count, 1024);
	assert_int_equal(profile->lost.notes, 1502 - 1024);
	assert_int_equal(profile->lost.blind_spots, 1500);
	assert_int_equal(count_shown(profile, NULL, ""), 64);
	assert_int_equal(count_shown(profile, NULL, "Child processes"), 1);
	assert_int_equal(count_shown(profile, NULL, "shadow stack"), 1);
	profile__free(profile);
}

TEST(one_sentence_for_many_processes_is_one_blind_spot_and_loses_nothing)
{
	struct profile *profile = profile__new();

	for (int pid = 5000; pid; pid--)
		diagnose_live_unsupported(about_runtime(profile, pid, "mine"));
	assert_int_equal(count_shown(profile, NULL, ""), 1);
	assert_int_equal(profile->diagnostics.list.items[0].pids.count, 4097);
	assert_int_equal(profile->lost.blind_spots, 1);
	assert_int_equal(profile->lost.notes, 0);
	assert_int_equal(count_raised(profile, "live_unsupported"), 5000);
	profile__free(profile);
}

TEST(those_of_a_folded_process_go_to_the_folded_entry_and_not_to_the_next_with_its_pid)
{
	struct profile_limits limits = tracing_limits;
	struct process_profile *process;
	struct profile *profile;

	limits.processes = 0;
	profile = profile__new_with(&limits);
	process = profile__add_process(profile, 7, "first", 0);
	diagnose_shadow_stack(about_process(profile, 7));
	profile__retire_process(profile, process);
	process = profile__add_process(profile, 7, "second", 0);
	assert_int_equal(count_shown(profile, profile->programs.items[0], "shadow stack"), 1);
	assert_int_equal(count_shown(profile, process, ""), 0);
	diagnose_shadow_stack(about_process(profile, 7));
	assert_int_equal(count_shown(profile, process, "shadow stack"), 1);
	profile__free(profile);
}

TEST(those_handed_over_by_another_thread_count_once)
{
	struct profile *profile = profile__new(), *other = profile__new();

	for (int round = 0; round < 2; round++) {
		diagnose_probes_moved(about_process(other, 7));
		diagnostics__move(profile, other);
	}
	assert_int_equal(count_shown(other, NULL, ""), 0);
	assert_int_equal(count_shown(profile, NULL, "process 7"), 1);
	assert_int_equal(count_raised(profile, "probes_moved"), 1);
	assert_int_equal(profile->lost.blind_spots, 1);
	profile__free(other);
	profile__free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_noisy_process_pushes_out_only_its_own_and_only_those_of_its_commonest_code),
		cmocka_unit_test(a_flood_of_processes_is_bounded_and_leaves_the_rare_ones_on_show),
		cmocka_unit_test(
			one_sentence_for_many_processes_is_one_blind_spot_and_loses_nothing),
		cmocka_unit_test(
			those_of_a_folded_process_go_to_the_folded_entry_and_not_to_the_next_with_its_pid),
		cmocka_unit_test(those_handed_over_by_another_thread_count_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
