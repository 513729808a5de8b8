/* What the commands' option parsers share. */
#pragma once

#include "cli/outputs.h"

enum {
	OPTION_FORMAT = 256,
	OPTION_METRIC,
	FIRST_COMMAND_OPTION,
};

#define OUTPUT_LONG_OPTIONS                                                                        \
	{ "output", required_argument, NULL, 'o' },                                                \
		{ "format", required_argument, NULL, OPTION_FORMAT },                              \
	{                                                                                          \
		"metric", required_argument, NULL, OPTION_METRIC                                   \
	}

#define OUTPUT_OPTIONS_HELP                                                                            \
	"  -o, --output FILE       repeatable; - is standard output. The extension sets the format:\n" \
	"                            .txt             the summary\n"                                   \
	"                            .svg             a flame graph\n"                                 \
	"                            .folded          folded stacks\n"                                 \
	"                            .json, .json.gz  a recording\n"                                   \
	"      --format NAME       for - and other extensions: summary, svg, folded, json, json.gz\n"  \
	"      --metric METRIC     for .svg and .folded: alloc-bytes (the default), alloc-objects,\n"  \
	"                          fault-bytes, pause-time\n"

/*
 * Takes a result of getopt_long() that the command has no case for: an output option, or a mistake.
 * `command` is what goes before --help in the cure.
 */
int take_shared_option(const char *command, int option, char **argv, struct output_options *outputs,
		       struct error *error);
/* Returns the exit status. */
int print_and_flush(const char *text);
