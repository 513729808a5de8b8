/*
 * What is shown while tracing: the status line and the log of pauses. Neither waits for a slow
 * reader, since the event loop is what keeps the probes within the budget.
 */
#pragma once

#include "cli/status_line.h"
#include "trace/session.h"

struct live {
	int log_fd; /* or -1 */
	uint64_t min_pause_ns;
	VEC(char) unwritten;
	uint64_t dropped_lines;
	struct status_line status;
};

/* `status` asks for a status line, which only a terminal gets. */
void live__init(struct live *live, int log_fd, uint64_t min_pause_ns, bool status);
/* For trace_options.on_pause. */
void live__on_pause(void *live, const struct profile *profile, const struct pause_report *report);
void live__refresh(struct live *live, const struct profile *profile);
/* Writes the rest of the log, and notes in the profile what had to be left out. */
void live__finish(struct live *live, struct profile *profile);
