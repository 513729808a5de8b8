/* What the commands' option parsers share. */
#pragma once

#include "cli/outputs.h"
#include "target/process.h"

enum {
	OPTION_FORMAT = 256,
	OPTION_METRIC,
	OPTION_TOP,
	FIRST_COMMAND_OPTION,
};

#define OUTPUT_LONG_OPTIONS                                                                        \
	{ "output", required_argument, NULL, 'o' },                                                \
		{ "format", required_argument, NULL, OPTION_FORMAT },                              \
		{ "metric", required_argument, NULL, OPTION_METRIC },                              \
	{                                                                                          \
		"top", required_argument, NULL, OPTION_TOP                                         \
	}

#define OUTPUT_OPTIONS_HELP                                                                            \
	"  -o, --output FILE       repeatable; - is standard output. The extension sets the format:\n" \
	"                            .txt             the summary\n"                                   \
	"                            .html            an interactive report\n"                         \
	"                            .svg             a flame graph\n"                                 \
	"                            .folded          folded stacks\n"                                 \
	"                            .json, .json.gz  a recording\n"                                   \
	"                            .pb.gz, .pprof   pprof\n"                                         \
	"                            .trace.json      a timeline for Perfetto\n"                       \
	"      --format NAME       for - and other extensions: summary, html, svg, folded, json,\n"    \
	"                          json.gz, pprof, trace\n"                                            \
	"      --metric METRIC     for .svg, .folded and pprof: alloc-bytes (the default),\n"          \
	"                          alloc-objects, live-bytes, live-objects, fault-bytes, pause-time\n" \
	"      --top N             sites in the summary, and stacks in .svg and .folded\n"

/*
 * Takes a result of getopt_long() that the command has no case for: an output option, or a mistake.
 * `command` is what goes before --help in the cure.
 */
int take_shared_option(const char *command, int option, char **argv, struct output_options *outputs,
		       struct error *error);
/* Blanks separate too, for "$(pgrep NAME)". */
int parse_pids(const char *option, const char *text, pid_list *pids, struct error *error);
/* Returns the exit status. */
int print_and_flush(const char *text);

/* Returns -EINVAL. */
int conflict(struct error *error, const char *cause, const char *cure);
int check_census_metric(enum metric metric, struct error *error);
/* A time above zero, and a whole number above zero. */
int parse_length(const char *option, const char *text, uint64_t *ns, struct error *error);
int parse_count(const char *option, const char *text, size_t *count, struct error *error);
