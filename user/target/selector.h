/*
 * Which of the host's processes to trace. A process must meet one criterion of each kind that was
 * given, and no exclusion. All zeroes selects none.
 */
#pragma once

#include "target/placement.h"
#include "util/error.h"
#include "util/vec.h"

enum criterion {
	BY_COMM,
	BY_CGROUP,
	BY_UNIT,
	BY_CONTAINER,
	EXCLUDING,
	CRITERION_COUNT,
};

struct selector {
	bool all;
	VEC(char *) patterns[CRITERION_COUNT];
};

enum selection {
	SELECTED,
	NOT_SELECTED,
	EXCLUDED,
};

int selector__add(struct selector *selector, enum criterion criterion, const char *text,
		  struct error *error);
void selector__clear(struct selector *selector);

/* Whether it selects anything: exclusions alone do not. */
bool selector__is_set(const struct selector *selector);
bool selector__needs_placement(const struct selector *selector);
/* With no placement, it goes by the name alone, and what it selects may yet fail the rest. */
enum selection selector__judge(const struct selector *selector, const char *comm,
			       const struct placement *placement);

/* As --comm does. */
bool comm_matches(const char *pattern, const char *comm);
