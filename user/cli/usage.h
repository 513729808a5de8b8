/* What the commands share in checking what they were asked. */
#pragma once

#include "cli/options.h"

/* Prints it, and returns the exit status. */
int usage_error(const struct error *error);
/* Returns the exit status. */
int print_and_flush(const char *text);

/* Returns -EINVAL. */
int conflict(struct error *error, const char *cause, const char *cure);
int check_census_metric(enum metric metric, struct error *error);
/* A time above zero. */
int parse_length(const char *option, const char *text, uint64_t *ns, struct error *error);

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

int take_shared_option(const char *command, int option, char **argv, struct output_options *outputs,
		       struct error *error);
int parse_pids(const char *option, const char *text, pid_list *pids, struct error *error);
int parse_count(const char *option, const char *text, size_t *count, struct error *error);
