/* gctrace report: merges and converts recordings. It needs no privilege. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/usage.h"
#include "profile/recording.h"
#include "util/hashmap.h"

static const char help[] =
	"Usage: gctrace report FILE... [-o FILE]... [--format NAME] [--metric METRIC]\n"
	"\n"
	"Merges recordings (.json or .json.gz; - is standard input), shows their summary,\n"
	"and writes them in other formats. It needs no privilege.\n"
	"\n" OUTPUT_OPTIONS_HELP "  -h, --help              show this help\n"
	"\n"
	"Examples:\n"
	"  gctrace report app.json.gz                                  show the summary again\n"
	"  gctrace report app.json.gz -o gc.svg --metric pause-time    who sets off the pauses\n"
	"  gctrace report host-*.json.gz -o fleet.json.gz              merge many into one\n"
	"  gctrace report app.json.gz --format json | jq .lost         query a recording\n";

struct request {
	VEC(const char *) inputs;
	struct output_options outputs;
	bool help;
};

static int parse_request(int argc, char **argv, struct request *request, struct error *error)
{
	static const struct option options[] = {
		OUTPUT_LONG_OPTIONS,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	/* The leading dash keeps files and options in any order, whatever the environment says. */
	while ((option = getopt_long(argc, argv, "-:o:h", options, NULL)) != -1) {
		switch (option) {
		case 1:
			vec_push(&request->inputs, optarg);
			break;
		case 'h':
			request->help = true;
			return 0;
		default:
			if (take_shared_option("gctrace report", option, argv, &request->outputs,
					       error))
				return -EINVAL;
		}
	}
	for (int i = optind; i < argc; i++)
		vec_push(&request->inputs, argv[i]);
	if (request->inputs.count)
		return output_options__check(&request->outputs, error);
	error__set(error, -EINVAL, "report needs a recording to read");
	return error__cure(
		error, -EINVAL,
		"name a .json or .json.gz file that gctrace saved; see `gctrace report --help`");
}

static struct profile *read_input(const char *path, const struct outputs *outputs,
				  struct error *error)
{
	bool piped = !strcmp(path, "-");
	int fd = piped ? STDIN_FILENO : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	struct profile *profile = NULL;

	if (fd < 0) {
		error__set(error, -errno, "cannot read %s: %s", path, strerror(errno));
		error__cure(error, -ENOENT, "check the name and the permissions of the recording");
		return NULL;
	}
	if (!outputs__spare(outputs, fd, error))
		profile = recording__read(fd, piped ? "standard input" : path, error);
	if (!piped)
		close(fd);
	return profile;
}

static struct profile *merge_inputs(const struct request *request, const struct outputs *outputs,
				    struct error *error)
{
	struct hashmap starts = { 0 };
	struct profile *merged = NULL;

	for (size_t i = 0; i < request->inputs.count; i++) {
		struct profile *profile = read_input(request->inputs.items[i], outputs, error);
		bool repeated;

		if (!profile) {
			profile__free(merged);
			merged = NULL;
			break;
		}
		repeated = profile->start_unix_ns &&
			   hashmap__insert(&starts, profile->start_unix_ns)->value++;
		if (!merged) {
			merged = profile;
			continue;
		}
		profile__merge(merged, profile);
		profile__free(profile);
		if (repeated)
			profile__note(
				merged,
				"Some of the recordings began at the same instant: if they are of one trace, it is counted more than once.");
	}
	hashmap__clear(&starts);
	return merged;
}

int report_command(int argc, char **argv)
{
	struct request request = { 0 };
	struct outputs *outputs = NULL;
	struct profile *profile = NULL;
	int status = EXIT_FAILURE;
	struct error error;

	if (parse_request(argc, argv, &request, &error)) {
		error__print(&error);
		status = EXIT_USAGE;
		goto out;
	}
	if (request.help) {
		status = print_and_flush(help);
		goto out;
	}
	outputs = outputs__open(&request.outputs, NULL, stdout, &error);
	if (outputs)
		profile = merge_inputs(&request, outputs, &error);
	if (!profile)
		error__print(&error);
	else if (!outputs__finish(outputs, profile, false))
		status = EXIT_SUCCESS;
out:
	profile__free(profile);
	outputs__free(outputs);
	vec_free(&request.inputs);
	vec_free(&request.outputs.paths);
	return status;
}
