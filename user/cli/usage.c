#include "cli/usage.h"

#include <errno.h>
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
		return parse_metric(optarg, &outputs->metric, error);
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
