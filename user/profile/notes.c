/* The sentences that the reader of every report should see. */
#include <stdarg.h>
#include <stdio.h>

#include "profile/profile.h"
#include "util/text.h"

#define NOTES_MAX 64

/* Returns whether it is new. */
static bool add_note(struct profile *profile, const char *sentence)
{
	char text[PROFILE_TEXT_SIZE];

	if (!*text_clean(text, sizeof(text), sentence))
		return false;
	vec_for_each(note, &profile->notes) {
		if (!strcmp(profile__text(profile, *note), text))
			return false;
	}
	if (profile->notes.count < NOTES_MAX)
		vec_push(&profile->notes, profile__label(profile, text));
	else
		profile->lost.notes = saturating_add(profile->lost.notes, 1);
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
