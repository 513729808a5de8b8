/* More notes than there is room for. */
#include "profile/notes.h"
#include "unit.h"
#include "util/clock.h"

static bool has_note(const struct profile *profile, const char *text)
{
	vec_for_each(note, &profile->notes) {
		if (!strcmp(profile__text(profile, *note), text))
			return true;
	}
	return false;
}

TEST(a_flood_of_one_kind_leaves_room_for_another_and_repeats_count_once)
{
	struct profile *profile = profile__new();

	profile__note(profile, "The first.");
	for (int i = 0; i < 300; i++)
		profile__blind_spot(profile, "Process %d is not traced.", i % 100);
	profile__note(profile, "The last.");
	assert_true(has_note(profile, "The first.") && has_note(profile, "The last."));
	assert_int_equal(profile->notes.count + profile->lost.notes, 102);
	assert_int_equal(profile->lost.blind_spots, 100);
	profile__free(profile);
}

TEST(a_trace_with_no_end_gets_every_note_and_keeps_the_rare_ones)
{
	struct profile *profile = profile__new(), *view = profile__new();
	struct recent_notes notes = { 0 };
	char text[64];

	profile__note(profile, "The first.");
	for (int i = 0; i < 1000; i++) {
		snprintf(text, sizeof(text), "Names are missing in /opt/%d/app.", i);
		profile__note(profile, text);
		recent_notes__take(&notes, profile, 0);
		assert_string_equal(vec_last(&notes.list)->text, text);
	}
	recent_notes__copy_to(&notes, view);
	assert_true(has_note(view, "The first."));
	assert_int_equal(view->notes.count + profile->lost.notes, 1001);

	recent_notes__take(&notes, profile, NS_PER_HOUR);
	profile__note(profile, "Names are missing in /opt/0/app.");
	assert_int_equal(profile->notes.count, 1);
	recent_notes__clear(&notes);
	profile__free(view);
	profile__free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_flood_of_one_kind_leaves_room_for_another_and_repeats_count_once),
		cmocka_unit_test(a_trace_with_no_end_gets_every_note_and_keeps_the_rare_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
