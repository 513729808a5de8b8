/* The command line of a trace. */
#pragma once

#include "cli/outputs.h"
#include "target/process.h"
#include "trace/session.h"

struct trace_request {
	enum {
		RUN_TRACE,
		SHOW_HELP,
		SHOW_VERSION,
	} action;
	pid_list pids;
	char **command;	      /* or NULL */
	uint64_t duration_ns; /* or 0 */
	bool log;
	uint64_t min_pause_ns;
	struct trace_options trace;
	struct output_options outputs;
};

extern const char trace_help[];

/* A failure is wrong usage. The request must be cleared either way. */
int trace_request__parse(struct trace_request *request, int argc, char **argv, struct error *error);
void trace_request__clear(struct trace_request *request);
