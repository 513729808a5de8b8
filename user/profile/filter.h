/* Narrowing a profile down. What is left is a profile again, with a note that says how. */
#pragma once

#include <regex.h>

#include "profile/profile.h"
#include "util/error.h"

struct stack_pattern {
	const char *text; /* or NULL */
	regex_t regex;
};

/* All zeroes keeps everything. */
struct filter {
	const int *pids;
	size_t pid_count;
	VEC(const char *) runtimes;
	struct stack_pattern
		focus; /* keeps the stacks with a frame whose name or file it matches */
	struct stack_pattern ignore; /* drops them */
	/* Keeps the pauses and allocations of this stretch. An end of 0 is none. */
	uint64_t since_ns;
	uint64_t until_ns;
};

int stack_pattern__compile(struct stack_pattern *pattern, const char *option, const char *text,
			   struct error *error);
void filter__clear(struct filter *filter);

/* Fails if it names what the profile does not have, or leaves nothing. The profile is then spoilt.
 */
int profile__filter(struct profile *profile, const struct filter *filter, struct error *error);
