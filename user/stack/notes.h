/* Tells the reader of a report what was left out of its stacks, and why. */
#pragma once

#include <errno.h>

#include "profile/profile.h"
#include "target/elf_file.h"

/* "`effect` libfoo.so: `subject` is damaged." */
static inline void note_about(struct profile *profile, const struct elf_file *file,
			      const char *effect, const char *subject, int err)
{
	const char *reason = err == -E2BIG     ? "is over the size limit"
			     : err == -ENOTSUP ? "is compressed with neither zlib nor zstd"
			     : err == -ENOENT  ? "is partly in a file that was not found"
					       : "is damaged";

	profile__notef(profile, "%s %.100s: %s %s.", effect, lbasename(elf_file__path(file)),
		       subject, reason);
}
