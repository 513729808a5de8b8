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
	switch (-err) {
	case E2BIG:
		return "is over the size limit";
	case ENOTSUP:
		return "is compressed with neither zlib nor zstd";
	case ENOENT:
		return "is partly in a file that was not found";
	case ESTALE:
		return "has changed since it was mapped";
	case ETIMEDOUT:
		return "is on a file system that does not answer";
	case EFAULT:
		return "made its parser crash";
	case EDQUOT:
		return "was not read, because its owner's files have had their share of time";
	case ECHILD:
	case EMFILE:
		return "was not read, because no sandbox could be started; check the limits on processes and open files, and that the kernel has seccomp";
	case EINVAL:
		return "is damaged";
	default:
		return "could not be read";
	}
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
