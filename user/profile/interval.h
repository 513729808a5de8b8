/*
 * What one process did between two cuts. Everything that needs a part of a trace adds these up: the
 * agent's counters, `?seconds=`, `top`, and a recording's history for `--since`. The profile that
 * is being traced is their sum, and that of the intervals that are still open.
 */
#pragma once

#include "profile/heap_interval.h"

enum cut_reason {
	CUT_ROUTINE,
	CUT_RENAME, /* the process still has its old name */
	CUT_EXIT,   /* or exec; nothing of it follows */
};

struct interval_pause {
	const struct pause_profile *kind;
	struct pause pause; /* its `details` are those below, and not set */
	struct pause_details details;
	bool is_late_stack; /* it came before with no stack, maybe in an earlier interval */
};

typedef VEC(struct interval_pause) interval_pauses;

/* It lasts as long as the call that hands it over. A copier keeps its stacks by their content. */
struct interval {
	/* For its names, and for levels such as the live heap. */
	const struct process_profile *process;
	enum cut_reason reason;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t cpu_ns;
	uint64_t stopped_ns;
	interval_pauses pauses;
	const struct heap_interval *heaps; /* one for each of the process's */
};

/* Ends the open interval. It goes to the profile's `on_interval`, or else into its history. */
void profile__cut(struct profile *profile, struct process_profile *process, uint64_t now_ns,
		  enum cut_reason reason);
/* The same, each time that a trace with a history has reached another second. */
void profile__cut_if_due(struct profile *profile, struct process_profile *process, uint64_t now_ns);

/* For process.c. */
void profile__add_to_interval(struct profile *profile, const struct pause_profile *kind,
			      const struct pause *pause, bool is_late_stack);
void open_interval__free(struct open_interval *open);
