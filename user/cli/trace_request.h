/* The command line of a trace. */
#pragma once

#include "cli/usage.h"
#include "trace/session.h"

/* What one of the commands that trace adds to the options that they share. */
struct tracing_command {
	const char *name; /* as typed: "gctrace top" */
	const char *help;
	bool is_endless; /* it writes no files, launches nothing, and -a is the default */
	bool has_log;
	const struct command_option *options;		  /* or NULL */
	int (*check)(void *context, struct error *error); /* or NULL */
	int (*run)(void *context);			  /* returns the exit status */
	void *context;
};

struct trace_request {
	const struct tracing_command *kind;
	pid_list pids;
	char **command;	      /* or NULL */
	uint64_t duration_ns; /* or 0 */
	bool dry_run;
	bool log;
	uint64_t min_pause_ns;
	struct trace_options trace;
	struct output_options outputs;
};

extern const char trace_help[];

#define TARGET_OPTIONS_HELP                                                                        \
	"  -a, --all               every process in gctrace's PID namespace, later ones too\n"     \
	"      --comm NAME         those of that name; * and ? match\n"                            \
	"      --unit NAME         those in a systemd unit or slice\n"                             \
	"      --cgroup PATH       those in a cgroup or below it\n"                                \
	"      --container ID      those in a container: its name, or the start of its ID\n"       \
	"                          Repeat one for any of several; different ones must all hold.\n" \
	"      --exclude NAME      but not that program, unit, container or /cgroup\n"             \
	"      --dry-run           list what would be traced, and set no probe\n"

/* Fills in the request, runs the command, and returns the exit status. */
int run_tracing_command(const struct tracing_command *command, struct trace_request *request,
			int argc, char **argv);
