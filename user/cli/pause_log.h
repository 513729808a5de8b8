/*
 * --log: a line for each pause, while tracing. It never waits for a slow reader, since the event
 * loop is what keeps the probes within the budget.
 */
#pragma once

#include "cli/status_line.h"
#include "trace/session.h"

struct pause_log {
	int fd; /* or -1 */
	uint64_t min_pause_ns;
	struct status_line *status; /* that is hidden before each write; or NULL */
	VEC(char) unwritten;
	uint64_t dropped_lines;
};

/* For trace_options.on_pause. */
void pause_log__on_pause(void *log, const struct profile *profile,
			 const struct pause_report *report);
/* As much as the reader takes at once. */
void pause_log__write(struct pause_log *log);
/* Writes the rest, and notes in the profile what had to be left out. */
void pause_log__finish(struct pause_log *log, struct profile *profile);
