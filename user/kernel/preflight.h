/* Why tracing cannot work on this host, in the user's terms. */
#pragma once

#include <stdbool.h>

#include "util/error.h"

struct requirement {
	const char *when_met;
	int (*check)(struct error *error);
};

/* Ends with an empty one. */
extern const struct requirement requirements[];

bool has_capability(int capability);

/* Comes before any load. It also silences libbpf, unless GCTRACE_DEBUG is set. */
int preflight_check(struct error *error);
/* For a load that failed although the checks had passed. Returns `err`. */
int preflight_explain_load(int err, struct error *error);
