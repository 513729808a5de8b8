#include "cli/trace_request.h"

#include <errno.h>
#include <getopt.h>

#include "cli/usage.h"
#include "util/units.h"

#define DEFAULT_BUDGET 0.02

enum {
	OPTION_CHILDREN = FIRST_COMMAND_OPTION,
	OPTION_ONLY,
	OPTION_FAULTS,
	OPTION_INTERVAL,
	OPTION_METHOD,
	OPTION_BUDGET,
	OPTION_LIVE,
	OPTION_LOG,
	OPTION_MIN_PAUSE,
	OPTION_PAUSE,
	OPTION_ALLOC,
};

static int refuse(struct error *error, const char *option, const char *text, const char *cure)
{
	error__set(error, -EINVAL, "%s cannot be '%s'", option, text);
	return error__cure(error, -EINVAL, "%s", cure);
}

static int parse_length(const char *text, uint64_t *ns, struct error *error)
{
	if (parse_duration("--duration", text, ns, error))
		return -EINVAL;
	return *ns ? 0
		   : refuse(error, "--duration", text,
			    "give a time above zero, such as 30s, or leave it out");
}

static int parse_only(const char *text, struct trace_options *options, struct error *error)
{
	options->skip_allocs = !strcmp(text, "pauses");
	options->skip_pauses = !strcmp(text, "allocs");
	return options->skip_allocs || options->skip_pauses
		       ? 0
		       : refuse(error, "--only", text, "use pauses or allocs");
}

static int parse_interval(const char *text, uint64_t *interval, struct error *error)
{
	if (parse_size("--interval", text, interval, error))
		return -EINVAL;
	return *interval && *interval <= MAX_INTERVAL
		       ? 0
		       : refuse(error, "--interval", text,
				"give a size from 1 to 1GiB, such as 512K");
}

static int parse_method(const char *text, struct trace_options *options, struct error *error)
{
	options->force_method = strcmp(text, "auto") != 0;
	if (!options->force_method || method_from_name(text, &options->method))
		return 0;
	return refuse(error, "--method", text, "use auto, every-call, burst, refill or preload");
}

static int parse_budget(const char *text, double *budget, struct error *error)
{
	*budget = 0;
	if (!strcmp(text, "none"))
		return 0;
	if (parse_percent("--budget", text, budget, error) || *budget <= 0)
		return refuse(error, "--budget", text,
			      "give a percentage above zero, such as 2 or 0.5%, or none");
	return 0;
}

static int parse_links(const char *text, struct trace_options *options, struct error *error)
{
	options->force_links = text && *text;
	if (!options->force_links)
		return 0;
	options->link_kind = strcmp(text, "perf") ? LINK_MULTI : LINK_PERF;
	if (options->link_kind == LINK_PERF || !strcmp(text, "multi"))
		return 0;
	return refuse(error, "GCTRACE_LINKS", text, "use multi or perf, or unset it");
}

static int take_option(struct trace_request *request, int option, char **argv, struct error *error)
{
	struct trace_options *trace = &request->trace;

	switch (option) {
	case 'h':
		request->action = SHOW_HELP;
		return 0;
	case 'V':
		request->action = SHOW_VERSION;
		return 0;
	case 'p':
		return parse_pids("-p", optarg, &request->pids, error);
	case 'd':
		return parse_length(optarg, &request->duration_ns, error);
	case OPTION_CHILDREN:
		trace->follow_children = true;
		return 0;
	case OPTION_FAULTS:
		trace->faults = true;
		return 0;
	case OPTION_ONLY:
		return parse_only(optarg, trace, error);
	case OPTION_INTERVAL:
		return parse_interval(optarg, &trace->interval, error);
	case OPTION_METHOD:
		return parse_method(optarg, trace, error);
	case OPTION_BUDGET:
		return parse_budget(optarg, &trace->budget, error);
	case OPTION_LIVE:
		trace->live = true;
		return 0;
	case OPTION_LOG:
		request->log = true;
		return 0;
	case OPTION_MIN_PAUSE:
		return parse_duration("--min-pause", optarg, &request->min_pause_ns, error);
	case OPTION_PAUSE:
		return custom_runtimes__add_pause(&trace->customs, optarg, error);
	case OPTION_ALLOC:
		return custom_runtimes__add_alloc(&trace->customs, optarg, error);
	default:
		return take_shared_option("gctrace", option, argv, &request->outputs, error);
	}
}

static int conflict(struct error *error, const char *cause, const char *cure)
{
	error__set(error, -EINVAL, "%s", cause);
	return error__cure(error, -EINVAL, "%s", cure);
}

/* Without the dashes, a mistyped word would be run as root. */
static int take_command(struct trace_request *request, int argc, char **argv, struct error *error)
{
	if (optind == argc)
		return 0;
	if (!strcmp(argv[optind - 1], "--")) {
		request->command = argv + optind;
		request->trace.follow_children = true;
		return 0;
	}
	error__set(error, -EINVAL, "'%s' is neither an option nor a command of gctrace's",
		   argv[optind]);
	if (strspn(argv[optind], "0123456789") == strlen(argv[optind]))
		return error__cure(error, -EINVAL, "name processes as -p PID, or -p PID,PID");
	return error__cure(error, -EINVAL, "to launch it, put two dashes first: gctrace -- %s",
			   argv[optind]);
}

static int check_request(const struct trace_request *request, struct error *error)
{
	if (!request->pids.count && !request->command)
		return conflict(error, "nothing to trace was named",
				"use -p PID, or -- COMMAND; see `gctrace --help`");
	if (request->pids.count && request->command)
		return conflict(error, "-p and a command cannot go together",
				"attach with -p, or launch with --");
	if (request->min_pause_ns && !request->log)
		return conflict(error, "--min-pause only filters --log", "add --log");
	if (request->trace.skip_pauses &&
	    (request->log || request->outputs.report.metric == METRIC_PAUSE_TIME))
		return conflict(error,
				"--only allocs leaves no pauses for --log or --metric pause-time",
				"leave out --only");
	if (!request->trace.live && (request->outputs.report.metric == METRIC_LIVE_BYTES ||
				     request->outputs.report.metric == METRIC_LIVE_OBJECTS))
		return conflict(error, "that --metric needs the frees", "add --live");
	if (request->trace.live && request->trace.skip_allocs)
		return conflict(error, "--only pauses leaves no blocks for --live",
				"leave out one of them");
	if (request->trace.live && request->trace.force_method &&
	    request->trace.method == METHOD_BURST)
		return conflict(error, "--live cannot work in bursts, which miss most frees",
				"leave out --method, or use every-call or preload");
	if (request->outputs.report.metric == METRIC_FAULT_BYTES && !request->trace.faults)
		return conflict(error, "--metric fault-bytes shows what --faults finds",
				"add --faults");
	return output_options__check(&request->outputs, error);
}

int trace_request__parse(struct trace_request *request, int argc, char **argv, struct error *error)
{
	static const struct option options[] = {
		{ "pid", required_argument, NULL, 'p' },
		{ "duration", required_argument, NULL, 'd' },
		{ "children", no_argument, NULL, OPTION_CHILDREN },
		{ "faults", no_argument, NULL, OPTION_FAULTS },
		{ "only", required_argument, NULL, OPTION_ONLY },
		{ "interval", required_argument, NULL, OPTION_INTERVAL },
		{ "method", required_argument, NULL, OPTION_METHOD },
		{ "budget", required_argument, NULL, OPTION_BUDGET },
		{ "live", no_argument, NULL, OPTION_LIVE },
		{ "log", no_argument, NULL, OPTION_LOG },
		{ "min-pause", required_argument, NULL, OPTION_MIN_PAUSE },
		{ "pause", required_argument, NULL, OPTION_PAUSE },
		{ "alloc", required_argument, NULL, OPTION_ALLOC },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		OUTPUT_LONG_OPTIONS,
		{ 0 },
	};
	int option, err = 0;

	*request = (struct trace_request){ .trace.budget = DEFAULT_BUDGET };
	while (!err && request->action == RUN_TRACE &&
	       (option = getopt_long(argc, argv, "+:p:d:o:hV", options, NULL)) != -1)
		err = take_option(request, option, argv, error);
	if (err || request->action != RUN_TRACE)
		return err;
	err = take_command(request, argc, argv, error);
	err = err ?: parse_links(getenv("GCTRACE_LINKS"), &request->trace, error);
	return err ?: check_request(request, error);
}

void trace_request__clear(struct trace_request *request)
{
	vec_free(&request->pids);
	vec_free(&request->outputs.paths);
	custom_runtimes__free(&request->trace.customs);
}
