/*
 * The sentences that the reader of every report should see. Room for them is short, and a host can
 * have the same thing said of each of its processes. So the commonest kind makes way for the
 * others.
 */
#include "profile/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/clock.h"
#include "util/text.h"

#define MAX_REMEMBERED 16384

/* Notes of one kind differ only in numbers, paths, and what is in parentheses. */
static uint64_t kind_of(const char *text)
{
	uint64_t kind = 0;

	while (*text) {
		size_t length = strcspn(text, *text == '(' ? ")" : " ");

		if (*text != '(' && strcspn(text, "0123456789/") >= length)
			kind = hash_u64(kind + hash_bytes(text, length));
		text += length + !!text[length];
	}
	return kind;
}

static size_t count_of_kind(const uint64_t kinds[NOTES_MAX + 1], size_t place)
{
	size_t count = 0;

	for (size_t i = 0; i <= NOTES_MAX; i++)
		count += kinds[i] == kinds[place];
	return count;
}

static size_t first_of_commonest_kind(const uint64_t kinds[NOTES_MAX + 1])
{
	size_t first = 0, most = 0;

	for (size_t i = 0; i <= NOTES_MAX; i++) {
		size_t count = count_of_kind(kinds, i);

		if (count > most) {
			most = count;
			first = i;
		}
	}
	return first;
}

/* Only for a rarer kind, since the text of a note that goes stays in the table of strings. */
static bool make_room(struct profile *profile, const char *text)
{
	uint64_t kinds[NOTES_MAX + 1] = { [NOTES_MAX] = kind_of(text) };
	size_t place;

	for (size_t i = 0; i < NOTES_MAX; i++)
		kinds[i] = kind_of(profile__text(profile, profile->notes.items[i]));
	place = first_of_commonest_kind(kinds);
	profile->lost.notes = saturating_add(profile->lost.notes, 1);
	if (count_of_kind(kinds, place) <= count_of_kind(kinds, NOTES_MAX))
		return false;
	vec_remove(&profile->notes, place);
	return true;
}

/* Returns whether it is new. */
static bool add_note(struct profile *profile, const char *sentence)
{
	char text[PROFILE_TEXT_SIZE];

	if (!*text_clean(text, sizeof(text), sentence))
		return false;
	if (profile->noted.count >= MAX_REMEMBERED)
		hashmap__clear(&profile->noted);
	if (hashmap__insert(&profile->noted, hash_bytes(text, strlen(text)))->value++)
		return false;
	vec_for_each(note, &profile->notes) {
		if (!strcmp(profile__text(profile, *note), text))
			return false;
	}
	if (profile->notes.count < NOTES_MAX || make_room(profile, text))
		vec_push(&profile->notes, profile__label(profile, text));
	return true;
}

PRINTF_LIKE(2, 0)
static bool add_formatted(struct profile *profile, const char *format, va_list args)
{
	/* Longer than a note, so that one which is too long gets its ellipsis. */
	char sentence[2 * PROFILE_TEXT_SIZE];

	vsnprintf(sentence, sizeof(sentence), format, args);
	return add_note(profile, sentence);
}

void profile__note(struct profile *profile, const char *sentence)
{
	add_note(profile, sentence);
}

void profile__notef(struct profile *profile, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_formatted(profile, format, args);
	va_end(args);
}

void profile__blind_spot(struct profile *profile, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (add_formatted(profile, format, args))
		profile->lost.blind_spots = saturating_add(profile->lost.blind_spots, 1);
	va_end(args);
}

static void keep(struct recent_notes *notes, const char *text, struct losses *lost)
{
	uint64_t kinds[NOTES_MAX + 1];
	size_t place;

	vec_for_each(note, &notes->list) {
		if (!strcmp(note->text, text))
			return;
	}
	vec_push(&notes->list, (struct recent_note){ .text = xstrdup(text) });
	if (notes->list.count <= NOTES_MAX)
		return;
	for (size_t i = 0; i <= NOTES_MAX; i++)
		kinds[i] = kind_of(notes->list.items[i].text);
	place = first_of_commonest_kind(kinds);
	free(notes->list.items[place].text);
	vec_remove(&notes->list, place);
	lost->notes++;
}

void recent_notes__take(struct recent_notes *notes, struct profile *profile, uint64_t now_ns)
{
	vec_for_each(note, &profile->notes)
		keep(notes, profile__text(profile, *note), &profile->lost);
	profile->notes.count = 0;
	/* What has made way can then be said again, when it happens again. */
	if (now_ns - MAX(notes->forgotten_ns, profile->start_ns) < NS_PER_HOUR)
		return;
	hashmap__clear(&profile->noted);
	notes->forgotten_ns = now_ns;
}

void recent_notes__copy_to(const struct recent_notes *notes, struct profile *profile)
{
	vec_for_each(note, &notes->list)
		profile__note(profile, note->text);
}

void recent_notes__clear(struct recent_notes *notes)
{
	vec_for_each(note, &notes->list)
		free(note->text);
	vec_free(&notes->list);
}
