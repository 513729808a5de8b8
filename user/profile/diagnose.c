/* Makes a function of each row of diagnostic_codes.h, and has the phrases that rows share. */
#include "profile/diagnose.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "gctrace/sampler_library.h"
#include "profile/profile.h"
#include "util/units.h"

#define DURATION(ns) format_duration((double)(ns)).text
/* For "%s%s%s": nothing at all if `text` is NULL. */
#define AROUND(before, text, after) (text) ? (before) : "", (text) ?: "", (text) ? (after) : ""
#define ADVISE_PRELOAD(library)                                                                    \
	AROUND(" For a live heap at almost no cost, start the program with LD_PRELOAD=", library,  \
	       " and attach again.")
#define UNSEEN(why)                                                                                \
	"The %s of %s in %s cannot all be seen: " why, of_pauses ? "pauses" : "allocations",       \
		about.runtime, path

static const char *why_unread(int err)
{
	return err == -E2BIG	 ? "is over the size limit"
	       : err == -ENOTSUP ? "is compressed with neither zlib nor zstd"
	       : err == -ENOENT	 ? "is partly in a file that was not found"
				 : "is damaged";
}

#define DIAGNOSTIC(code, severity, ...) { #code, SEVERITY_##severity },
const struct diagnostic_kind diagnostic_kinds[] = {
#include "profile/diagnostic_codes.h"
	{ 0 },
};
#undef DIAGNOSTIC
_Static_assert(ARRAY_SIZE(diagnostic_kinds) <= MAX_DIAGNOSTIC_KINDS, "raise the limit");

const struct diagnostic_kind *diagnostic_kind__find(const char *code)
{
	const struct diagnostic_kind *kind = diagnostic_kinds;

	/* The last one is "other". */
	while (kind[1].code && strcmp(kind->code, code) != 0)
		kind++;
	return kind;
}

PRINTF_LIKE(3, 4)
static void raise_worded(struct about about, const char *code, const char *format, ...)
{
	/* Longer than what is kept, so that a sentence which is too long gets its ellipsis. */
	char text[2 * PROFILE_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	diagnostics__raise(about.profile, diagnostic_kind__find(code), about.pid, about.runtime,
			   text);
}

#define DIAGNOSTIC(code, severity, figures, ...)                                                   \
	void diagnose_##code DIAGNOSTIC_PARAMETERS figures                                         \
	{                                                                                          \
		raise_worded(about, #code, __VA_ARGS__);                                           \
	}
#include "profile/diagnostic_codes.h"

void profile__note(struct profile *profile, const char *sentence)
{
	diagnose_other(about_trace(profile), sentence);
}

void profile__notef(struct profile *profile, const char *format, ...)
{
	char text[2 * PROFILE_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	profile__note(profile, text);
}
