#include "cli/usage.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>

#include "util/units.h"

#define PID_SEPARATORS ", \t\r\n"

int parse_pids(const char *option, const char *text, pid_list *pids, struct error *error)
{
	const char *at = text + strspn(text, PID_SEPARATORS);

	do {
		char *end;
		long pid = strtol(at, &end, 10);

		if (pid <= 0 || pid > INT_MAX || (*end && !strchr(PID_SEPARATORS, *end)))
			return error__refuse(
				error, option, text,
				"give process IDs, such as 4121 or 4121,4122; `pgrep -a NAME` finds them");
		vec_push(pids, (int)pid);
		at = end + strspn(end, PID_SEPARATORS);
	} while (*at);
	return 0;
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

int parse_count(const char *option, const char *text, size_t *count, struct error *error)
{
	char *end;
	long number = strtol(text, &end, 10);

	*count = (size_t)number;
	return number > 0 && !*end
		       ? 0
		       : error__refuse(error, option, text, "give a number from 1 up, such as 20");
}

int take_shared_option(const char *command, int option, char **argv, struct output_options *outputs,
		       struct error *error)
{
	const char *word = argv[optind - 1];

	switch (option) {
	case 'o':
		vec_push(&outputs->paths, optarg);
		return 0;
	case OPTION_FORMAT:
		outputs->format = optarg;
		return 0;
	case OPTION_METRIC:
		return parse_metric(optarg, &outputs->report.metric, error);
	case OPTION_TOP:
		return parse_count("--top", optarg, &outputs->report.top, error);
	case ':':
		error__set(error, -EINVAL, "%s needs a value", word);
		break;
	default:
		if (optopt && strncmp(word, "--", 2) != 0)
			error__set(error, -EINVAL, "%s has no option -%c", command, optopt);
		else
			error__set(error, -EINVAL, "%s has no option %s", command, word);
	}
	return error__cure(error, -EINVAL, "see `%s --help`", command);
}

int print_and_flush(const char *text)
{
	return fputs(text, stdout) == EOF || fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
