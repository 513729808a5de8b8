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
