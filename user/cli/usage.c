#include "cli/usage.h"

#include <errno.h>

#include "cli/commands.h"

int usage_error(const struct error *error)
{
	error__print(error);
	return EXIT_USAGE;
}

int conflict(struct error *error, const char *cause, const char *cure)
{
	error__set(error, -EINVAL, "%s", cause);
	return error__cure(error, -EINVAL, "%s", cure);
}

int check_census_metric(enum metric metric, struct error *error)
{
	if (!metric || metric__info(metric)->is_level)
		return 0;
	return conflict(error, "a census knows only what is live",
			"use --metric live-bytes or live-objects");
}

int parse_length(const char *option, const char *text, uint64_t *ns, struct error *error)
{
	if (parse_duration(option, text, ns, error))
		return -EINVAL;
	return *ns ? 0
		   : error__refuse(error, option, text,
				   "give a time above zero, such as 30s, or leave it out");
}

int print_and_flush(const char *text)
{
	return fputs(text, stdout) == EOF || fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
