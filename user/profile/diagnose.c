/* Makes a function of each row of diagnostic_codes.h, and has the phrases that rows share. */
#include "profile/diagnose.h"

#include <errno.h>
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

#define RAISE_INFO profile__notef
#define RAISE_WARNING profile__notef
#define RAISE_BLIND_SPOT profile__blind_spot
#define DIAGNOSTIC(code, severity, figures, ...)                                                   \
	void diagnose_##code DIAGNOSTIC_PARAMETERS figures                                         \
	{                                                                                          \
		RAISE_##severity(about.profile, __VA_ARGS__);                                      \
	}
#include "profile/diagnostic_codes.h"
