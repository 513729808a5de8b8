#include "cli/usage.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>

#define PID_SEPARATORS ", \t\r\n"

int parse_pids(const char *option, const char *text, pid_list *pids, struct error *error)
{
	const char *at = text + strspn(text, PID_SEPARATORS);

	do {
		char *end;
		long pid = strtol(at, &end, 10);

		if (pid <= 0 || pid > INT_MAX || (*end && !strchr(PID_SEPARATORS, *end))) {
			error__set(error, -EINVAL, "%s cannot be '%s'", option, text);
			return error__cure(
				error, -EINVAL,
				"give process IDs, such as 4121 or 4121,4122; `pgrep -a NAME` finds them");
		}
		vec_push(pids, (int)pid);
		at = end + strspn(end, PID_SEPARATORS);
	} while (*at);
	return 0;
}

static int parse_top(const char *text, size_t *top, struct error *error)
{
	char *end;
	long count = strtol(text, &end, 10);

	*top = (size_t)count;
	if (count > 0 && !*end)
		return 0;
	error__set(error, -EINVAL, "--top cannot be '%s'", text);
	return error__cure(error, -EINVAL, "give a number from 1 up, such as 20");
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
		return parse_top(optarg, &outputs->report.top, error);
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
