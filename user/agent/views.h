/* Copies of what the agent knows, as profiles of their own that another thread can write out. */
#pragma once

#include "agent/books.h"

struct view_query {
	enum {
		VIEW_SAMPLES, /* for pprof: an entry for each meter, in which no value ever falls */
		VIEW_RECORDING, /* an entry for each service */
	} kind;
	int pid;	  /* if not 0: that running process instead, as the tracer has it */
	const char *comm; /* or NULL */
	bool is_for_difference;
};

/* The books must be up to date, stacks too. */
struct profile *books__view(const struct books *books, const struct view_query *query);
/* Leaves what was allocated since `before`. The live heap stays as it is. */
void view__subtract(struct profile *view, const struct profile *before);
