#include "trace/omission.h"

static const struct {
	const char *name;
	const char *reason;
} omissions[OMISSION_COUNT] = {
	[OMITTED_EXCLUDED] = { "excluded", "excluded" },
	[OMITTED_WAITING] = { "waiting", "too new" },
	[OMITTED_32_BIT] = { "32-bit", "32-bit" },
	[OMITTED_FORBIDDEN] = { "not-permitted", "not allowed to look into it" },
	[OMITTED_NO_RUNTIME] = { "no-runtime", "no known allocator or collector" },
	[OMITTED_PROBES_FAILED] = { "probes-failed", "probes could not be set" },
	[OMITTED_IN_PART] = { "unsupported-build",
			      "a build of its runtime that is known only in part" },
	[OMITTED_TOO_FEW_BURSTS] = { "too-few-bursts", "too few bursts for a total" },
};

const char *omission_name(enum omission omission)
{
	return omissions[omission].name;
}

const char *omission_reason(enum omission omission)
{
	return omissions[omission].reason;
}
