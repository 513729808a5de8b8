/* gctrace report: merges and converts recordings. It needs no privilege. */
#include <errno.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/usage.h"
#include "profile/censuses.h"
#include "profile/diagnose.h"
#include "profile/filter.h"
#include "report/annotate.h"
#include "util/hashmap.h"
#include "util/units.h"

static const char help[] =
	"Usage: gctrace report FILE... [options]\n"
	"\n"
	"Merges recordings (.json or .json.gz; - is standard input), shows their summary,\n"
	"and writes them in other formats. It needs no privilege.\n"
	"\n" OUTPUT_OPTIONS_HELP
	"      --annotate FUNCTION in place of the summary: its samples by source line and address\n"
	"  -h, --help              show this help\n"
	"\n"
	"Filters:\n"
	"      --pid PID[,PID...]  only these processes\n"
	"      --runtime NAME      only this runtime or allocator; repeatable\n"
	"      --focus REGEX       only stacks with a function or a source file that matches\n"
	"      --ignore REGEX      only stacks with none that matches\n"
	"      --since WHEN        only what happened then: a time into the trace, such as 30s,\n"
	"      --until WHEN        or a date and time as --log prints it, such as 2026-12-25T14:03:00Z\n"
	"\n"
	"Examples:\n"
	"  gctrace report app.json.gz -o app.html                      a page to attach to a ticket\n"
	"  gctrace report app.json.gz -o gc.svg --metric pause-time    who sets off the pauses\n"
	"  gctrace report app.json.gz --annotate parse_value           which of its lines allocate\n"
	"  gctrace report host-*.json.gz -o fleet.json.gz              merge many into one\n"
	"  gctrace report app.json.gz --format json | jq .lost         query a recording\n";

struct request {
	word_list inputs;
	struct output_options outputs;
	struct filter filter;
	pid_list pids;
	struct moment since;
	struct moment until;
};

static int parse_runtime(const struct command_option *option, const char *text,
			 struct error *error __attribute__((unused)))
{
	vec_push(&((struct filter *)option->value)->runtimes, text);
	return 0;
}

static int parse_pattern(const struct command_option *option, const char *text, struct error *error)
{
	return stack_pattern__compile(option->value, option->name, text, error);
}

static int check_request(const struct request *request, struct error *error)
{
	if (request->inputs.count)
		return output_options__check(&request->outputs, error);
	error__set(error, -EINVAL, "report needs a recording to read");
	return error__cure(
		error, -EINVAL,
		"name a .json or .json.gz file that gctrace saved; see `gctrace report --help`");
}

/* On the profile's clock; 0 if it was not given. */
static uint64_t time_in(const struct profile *profile, const struct moment *moment)
{
	uint64_t before_ns = moment->kind == MOMENT_UNIX ? profile->start_unix_ns : 0;

	if (moment->kind == MOMENT_NONE)
		return 0;
	return MAX(profile->start_ns + moment->ns - MIN(before_ns, moment->ns), 1);
}

static int narrow(struct request *request, struct profile *profile, struct error *error)
{
	struct filter *filter = &request->filter;

	filter->pids = request->pids.items;
	filter->pid_count = request->pids.count;
	filter->since_ns = time_in(profile, &request->since);
	filter->until_ns = time_in(profile, &request->until);
	if (!profile->start_unix_ns &&
	    (request->since.kind == MOMENT_UNIX || request->until.kind == MOMENT_UNIX)) {
		error__set(error, -EINVAL, "the recording has no dates");
		return error__cure(error, -EINVAL, "give a time into the trace, such as 30s");
	}
	if (filter->until_ns && filter->until_ns <= MAX(filter->since_ns, profile->start_ns)) {
		error__set(error, -EINVAL, "--until is no later than %s",
			   filter->since_ns > profile->start_ns ? "--since"
								: "the start of the trace");
		return error__cure(error, -EINVAL, "the trace began at %s",
				   format_timestamp(profile->start_unix_ns).text);
	}
	if ((filter->pid_count || filter->runtimes.count || filter->focus.text ||
	     filter->ignore.text || filter->since_ns || filter->until_ns) &&
	    profile__filter(profile, filter, error))
		return -EINVAL;
	return request->outputs.report.annotate
		       ? annotate__check(profile, &request->outputs.report, error)
		       : 0;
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
		if (repeated && !profile__is_census(merged))
			diagnose_merged_twice(about_trace(merged));
	}
	if (merged)
		profile__supersede_censuses(merged);
	hashmap__clear(&starts);
	return merged;
}

static int run_report(struct request *request, struct error *error)
{
	struct outputs *outputs = outputs__open(&request->outputs, NULL, stdout, error);
	struct profile *profile = outputs ? merge_inputs(request, outputs, error) : NULL;
	int status = EXIT_FAILURE;

	if (!profile || narrow(request, profile, error))
		error__print(error);
	else if (!outputs__finish(outputs, profile, false))
		status = EXIT_SUCCESS;
	profile__free(profile);
	outputs__free(outputs);
	return status;
}

int report_command(int argc, char **argv)
{
	struct request request = { 0 };
	const struct command_option options[] = {
		{ "--annotate", .text = &request.outputs.report.annotate },
		{ "--pid", .pids = &request.pids },
		{ "--runtime", .parse = parse_runtime, &request.filter },
		{ "--focus", .parse = parse_pattern, &request.filter.focus },
		{ "--ignore", .parse = parse_pattern, &request.filter.ignore },
		{ "--since", .moment = &request.since },
		{ "--until", .moment = &request.until },
		{ 0 },
	};
	struct command_syntax syntax = {
		"gctrace report", help, { options }, &request.outputs, &request.inputs
	};
	int status = parse_options(&syntax, argc, argv);
	struct error error;

	if (status == OPTIONS_PARSED)
		status = check_request(&request, &error) ? usage_error(&error)
							 : run_report(&request, &error);
	filter__clear(&request.filter);
	vec_free(&request.pids);
	vec_free(&request.inputs);
	vec_free(&request.outputs.paths);
	return status;
}
