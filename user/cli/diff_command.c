/* gctrace diff: what changed between two recordings. It needs no privilege. */
#include <errno.h>
#include <math.h>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/usage.h"
#include "digest/diff/comparison.h"
#include "profile/censuses.h"

static const char help[] =
	"Usage: gctrace diff OLD NEW [options]\n"
	"\n"
	"Shows what changed between two recordings, per second of tracing: in pauses, in\n"
	"allocation and in its sites. A ~ marks a change that sampling error or chance explains.\n"
	"Of two censuses, it shows which types grew and shrank, by live-bytes unless told.\n"
	"\n"
	"  -o, --output FILE       repeatable; - is standard output. The extension sets the format:\n"
	"                            .txt     the table\n"
	"                            .svg     a flame graph, red for more and blue for less\n"
	"                            .folded  each stack with its old and its new value\n"
	"      --format NAME       for - and other extensions: summary, svg, folded\n"
	"      --metric METRIC     what the sites are compared by: alloc-bytes (the default),\n"
	"                          alloc-objects, live-bytes, live-objects, pause-time\n"
	"      --top N             show that many sites or types\n"
	"      --fail-above PERCENT\n"
	"                          exit with 1 if pause time or allocated bytes, or else the --metric,\n"
	"                          rose by more than that and by more than its noise\n"
	"  -h, --help              show this help\n"
	"\n"
	"Examples:\n"
	"  gctrace diff before.json.gz after.json.gz -o change.svg\n"
	"  gctrace diff main.json.gz branch.json.gz --fail-above 10%\n"
	"  gctrace diff monday-census.json.gz friday-census.json.gz\n";

struct request {
	word_list inputs;
	struct output_options outputs;
	struct comparison comparison;
	double limit; /* NAN for none */
};

static int check_request(struct request *request, struct error *error)
{
	request->outputs.report.comparison = &request->comparison;
	if (request->inputs.count == SIDES)
		return output_options__check(&request->outputs, error);
	error__set(error, -EINVAL, "diff needs two recordings, and was given %zu",
		   request->inputs.count);
	error__cure(
		error, -EINVAL,
		"name the old one and then the new one; `gctrace report` merges several into one");
	return -EINVAL;
}

static bool regressed(const struct request *request, const struct profile *profile,
		      enum metric metric)
{
	struct change change = comparison__total(&request->comparison, profile, metric);
	double old = change__value(&change, OLD), new = change__value(&change, NEW);
	const char *name = metric__info(metric)->name;
	struct noise noise = noise__of_totals();
	bool is_measured = !isnan(change.values[OLD]) || !isnan(change.values[NEW]);

	/* A check that cannot fail must not pass for one that passed. */
	if ((isnan(old) || isnan(new)) && (is_measured || request->outputs.report.metric)) {
		say("%s cannot be compared, since its total is not known in both; record them with the same options",
		    name);
		return true;
	}
	if (!(new > old *(1 + request->limit)))
		return false;
	if (change__is_real(&change, &noise)) {
		say("%s rose from %s to %s (%s), which is above --fail-above", name,
		    change__format_value(old, metric).text, change__format_value(new, metric).text,
		    change__format(&change).text);
		return true;
	}
	say("%s is %s, but that is within sampling error or chance; longer traces may tell", name,
	    change__format(&change).text);
	return false;
}

static bool any_regressed(const struct request *request, const struct profile *profile)
{
	enum metric asked = request->outputs.report.metric;
	bool paused;

	if (asked)
		return regressed(request, profile, asked);
	paused = regressed(request, profile, METRIC_PAUSE_TIME);
	return regressed(request, profile, METRIC_ALLOC_BYTES) || paused;
}

static int choose_metric(struct report_options *options, const struct profile *profile,
			 struct error *error)
{
	options->metric = metric__choose(options->metric, profile);
	return profile__is_census(profile) ? check_census_metric(options->metric, error) : 0;
}

static int compare(struct request *request, struct error *error)
{
	struct outputs *outputs = outputs__open(&request->outputs, NULL, stdout, error);
	struct profile *profiles[SIDES] = { 0 };
	bool ok = outputs;

	for (int side = OLD; ok && side < SIDES; side++) {
		request->comparison.names[side] = request->inputs.items[side];
		profiles[side] = read_input(request->inputs.items[side], outputs, error);
		ok = profiles[side];
	}
	ok = ok && !comparison__init(&request->comparison, profiles[OLD], profiles[NEW], error) &&
	     !choose_metric(&request->outputs.report, profiles[OLD], error);
	if (!ok)
		error__print(error);
	ok = ok && !outputs__finish(outputs, profiles[OLD], false) &&
	     (isnan(request->limit) || !any_regressed(request, profiles[OLD]));
	profile__free(profiles[OLD]);
	profile__free(profiles[NEW]);
	outputs__free(outputs);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int diff_command(int argc, char **argv)
{
	struct request request = { .limit = NAN };
	const struct command_option options[] = {
		{ "--fail-above", .share = &request.limit },
		{ 0 },
	};
	struct command_syntax syntax = {
		"gctrace diff", help, { options }, &request.outputs, &request.inputs
	};
	int status = parse_options(&syntax, argc, argv);
	struct error error;

	if (status == OPTIONS_PARSED)
		status = check_request(&request, &error) ? usage_error(&error)
							 : compare(&request, &error);
	vec_free(&request.inputs);
	vec_free(&request.outputs.paths);
	return status;
}
