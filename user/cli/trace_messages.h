/* What a trace says of itself, as it starts, runs and ends. */
#pragma once

#include "cli/status_line.h"
#include "cli/trace_request.h"
#include "trace/tracer.h"

void say_diagnostics(const struct profile *profile);
/*
 * Those with a serial number above `*last_said`, as far as it can without waiting for their reader.
 * Returns whether that was all. `status` may be NULL.
 */
bool say_new_diagnostics(const struct profile *profile, uint64_t *last_said,
			 struct status_line *status);

/* The notes that have been said while tracing. All zeroes is none. */
struct early_notes {
	uint64_t last_said;
	uint64_t gaps; /* in what the trace covers, as last counted */
};

/* What is known as a trace starts, and later gaps in it. It never waits for the reader. */
void early_notes__say(struct early_notes *notes, struct tracer *tracer, struct status_line *status);

void announce(const struct trace_request *request, const struct profile *profile);
void warn_of_live_cost(const struct trace_request *request, const struct tracer *tracer);
void show_progress(struct status_line *status, const struct profile *profile);
/* Each --pause and --alloc that has matched nothing: as a note, or at once with no profile. */
void report_unmatched(const struct trace_request *request, struct profile *profile);
/* The processes of a host that are not traced in full. */
void note_omissions(struct tracer *tracer);
/* Returns -ENOENT. */
int explain_nothing_found(const struct trace_request *request, struct error *error);
