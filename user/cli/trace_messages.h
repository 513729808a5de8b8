/* What a trace says of itself, as it starts, runs and ends. */
#pragma once

#include "cli/status_line.h"
#include "cli/trace_request.h"
#include "trace/tracer.h"

void announce(const struct trace_request *request, const struct profile *profile);
void warn_of_live_cost(const struct trace_request *request, const struct tracer *tracer);
void show_progress(struct status_line *status, const struct profile *profile);
/* Each --pause and --alloc that has matched nothing: as a note, or at once with no profile. */
void report_unmatched(const struct trace_request *request, struct profile *profile);
/* The processes of a host that are not traced in full. */
void note_omissions(struct tracer *tracer);
/* Returns -ENOENT. */
int explain_nothing_found(const struct trace_request *request, struct error *error);
