/* Parses a command line by a table of its options. */
#pragma once

#include "cli/outputs.h"
#include "target/process.h"
#include "util/units.h"

typedef VEC(const char *) word_list;

/* One row of a table, which ends with an empty one. It sets one of the members after `letter`. */
struct command_option {
	const char *name; /* "--pid" */
	char letter;	  /* or 0 */

	const char *answer; /* is printed, and that is all that the command does */
	bool *flag;
	const char **text;
	pid_list *pids;
	size_t *count;	     /* above zero */
	uint64_t *length_ns; /* a time above zero */
	uint64_t *time_ns;
	double *share;
	struct moment *moment;
	int (*parse)(const struct command_option *option, const char *text, struct error *error);

	/* For `parse`. */
	void *value;
	int variant;
};

struct command_syntax {
	const char *command; /* as typed: "gctrace top" */
	const char *help;
	const struct command_option *tables[4]; /* any may be NULL */
	struct output_options *outputs;		/* if it takes -o and the options that go with it */
	/* With NULL, options end at the first operand, and `optind` is left there. */
	word_list *operands;
};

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

#define OPTIONS_PARSED (-1)

/* Returns that, or else the exit status, once it has printed the help or what is wrong. */
int parse_options(const struct command_syntax *syntax, int argc, char **argv);
