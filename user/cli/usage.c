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

#include <getopt.h>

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
