#include "cli/trace_request.h"

#include <errno.h>
#include <getopt.h>

#include "cli/commands.h"
#include "cli/dry_run.h"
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
	OPTION_INJECT,
	OPTION_LOG,
	OPTION_MIN_PAUSE,
	OPTION_PAUSE,
	OPTION_ALLOC,
	OPTION_DRY_RUN,
	OPTION_SELECT, /* plus the criterion */
};
_Static_assert(OPTION_SELECT + CRITERION_COUNT <= FIRST_DIALECT_OPTION, "too many options");

static int parse_only(const char *text, struct trace_options *options, struct error *error)
{
	options->skip_allocs = !strcmp(text, "pauses");
	options->skip_pauses = !strcmp(text, "allocs");
	return options->skip_allocs || options->skip_pauses
		       ? 0
		       : error__refuse(error, "--only", text, "use pauses or allocs");
}

static int parse_interval(const char *text, uint64_t *interval, struct error *error)
{
	if (parse_size("--interval", text, interval, error))
		return -EINVAL;
	return *interval && *interval <= MAX_INTERVAL
		       ? 0
		       : error__refuse(error, "--interval", text,
				       "give a size from 1 to 1GiB, such as 512K");
}

static int parse_method(const char *text, struct trace_options *options, struct error *error)
{
	options->force_method = strcmp(text, "auto") != 0;
	if (!options->force_method || method_from_name(text, &options->method))
		return 0;
	return error__refuse(error, "--method", text,
			     "use auto, every-call, burst, refill or preload");
}

static int parse_budget(const char *text, double *budget, struct error *error)
{
	*budget = 0;
	if (!strcmp(text, "none"))
		return 0;
	if (parse_percent("--budget", text, budget, error) || *budget <= 0)
		return error__refuse(error, "--budget", text,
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
	return error__refuse(error, "GCTRACE_LINKS", text, "use multi or perf, or unset it");
}

static int take_option(struct trace_request *request, int option, char **argv, struct error *error)
{
	const struct dialect *dialect = request->dialect;
	struct trace_options *trace = &request->trace;

	if (option >= FIRST_DIALECT_OPTION)
		return dialect->take(dialect->context, option, error);
	if (option >= OPTION_SELECT)
		return selector__add(&trace->selector, option - OPTION_SELECT, optarg, error);
	switch (option) {
	case 'h':
		request->action = SHOW_HELP;
		return 0;
	case 'V':
		request->action = SHOW_VERSION;
		return 0;
	case 'p':
		return parse_pids("-p", optarg, &request->pids, error);
	case 'a':
		trace->selector.all = true;
		return 0;
	case OPTION_DRY_RUN:
		request->dry_run = true;
		return 0;
	case 'd':
		return parse_length("--duration", optarg, &request->duration_ns, error);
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
	case OPTION_INJECT:
		trace->injects = true;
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
		return take_shared_option(dialect->command, option, argv, &request->outputs, error);
	}
}

/* Without the dashes, a mistyped word would be run as root. */
static int take_command(struct trace_request *request, int argc, char **argv, struct error *error)
{
	if (optind == argc)
		return 0;
	if (request->dialect->is_endless) {
		error__set(error, -EINVAL, "%s takes no '%s'", request->dialect->command,
			   argv[optind]);
		return error__cure(
			error, -EINVAL,
			"name processes with -p, --comm, --unit and their kin; see `%s --help`",
			request->dialect->command);
	}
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

static int check_targets(struct trace_request *request, struct error *error)
{
	struct selector *selector = &request->trace.selector;
	bool is_named = request->pids.count || request->command;

	if (is_named && (selector__is_set(selector) || selector->patterns[EXCLUDING].count))
		return conflict(
			error,
			"-p or a command cannot go with -a, --comm, --cgroup, --unit, --container or --exclude",
			"name processes, or select them");
	if (!is_named && !selector__is_set(selector) && !request->dialect->is_endless)
		return conflict(error, "nothing to trace was named",
				"use -p PID, -a, or -- COMMAND; see `gctrace --help`");
	if (!is_named && request->trace.follow_children)
		return conflict(error, "--children goes with -p",
				"leave it out: each process is selected by itself");
	if (is_named && request->dry_run)
		return conflict(
			error,
			"--dry-run shows what -a, --comm, --cgroup, --unit or --container selects",
			"leave it out");
	selector->all = !is_named && !selector->patterns[BY_COMM].count &&
			!selector__needs_placement(selector);
	return 0;
}

static int check_injection(struct trace_request *request, struct error *error)
{
	struct trace_options *trace = &request->trace;

	if (!trace->injects)
		return 0;
	if (!request->pids.count)
		return conflict(error, "--inject changes a running process, which -p must name",
				request->command
					? "leave it out: a command gets the sampler library anyway"
					: "use -p PID");
	if (trace->skip_allocs || (trace->force_method && trace->method != METHOD_PRELOAD))
		return conflict(error, "--inject samples allocations, by the preload method",
				"leave out --only pauses and --method");
	trace->force_method = true;
	trace->method = METHOD_PRELOAD;
	return 0;
}

static int check_request(const struct trace_request *request, struct error *error)
{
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

typedef VEC(struct option) option_list;

static void add_options(option_list *list, const struct option *options)
{
	for (; options && options->name; options++)
		vec_push(list, *options);
}

static int take_options(struct trace_request *request, int argc, char **argv, struct error *error)
{
	static const struct option common[] = {
		{ "pid", required_argument, NULL, 'p' },
		{ "all", no_argument, NULL, 'a' },
		{ "comm", required_argument, NULL, OPTION_SELECT + BY_COMM },
		{ "cgroup", required_argument, NULL, OPTION_SELECT + BY_CGROUP },
		{ "unit", required_argument, NULL, OPTION_SELECT + BY_UNIT },
		{ "container", required_argument, NULL, OPTION_SELECT + BY_CONTAINER },
		{ "exclude", required_argument, NULL, OPTION_SELECT + EXCLUDING },
		{ "dry-run", no_argument, NULL, OPTION_DRY_RUN },
		{ "duration", required_argument, NULL, 'd' },
		{ "children", no_argument, NULL, OPTION_CHILDREN },
		{ "only", required_argument, NULL, OPTION_ONLY },
		{ "interval", required_argument, NULL, OPTION_INTERVAL },
		{ "method", required_argument, NULL, OPTION_METHOD },
		{ "budget", required_argument, NULL, OPTION_BUDGET },
		{ "live", no_argument, NULL, OPTION_LIVE },
		{ "pause", required_argument, NULL, OPTION_PAUSE },
		{ "alloc", required_argument, NULL, OPTION_ALLOC },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	static const struct option for_logs[] = {
		{ "log", no_argument, NULL, OPTION_LOG },
		{ "min-pause", required_argument, NULL, OPTION_MIN_PAUSE },
		{ 0 },
	};
	static const struct option for_reports[] = {
		{ "faults", no_argument, NULL, OPTION_FAULTS },
		{ "inject", no_argument, NULL, OPTION_INJECT },
		OUTPUT_LONG_OPTIONS,
		{ 0 },
	};
	const struct dialect *dialect = request->dialect;
	const char *letters = dialect->is_endless ? "+:p:ad:hV" : "+:p:ad:o:hV";
	option_list options = { 0 };
	int option, err = 0;

	add_options(&options, common);
	add_options(&options, dialect->has_log ? for_logs : NULL);
	add_options(&options, dialect->is_endless ? NULL : for_reports);
	add_options(&options, dialect->options);
	vec_push(&options, (struct option){ 0 });
	while (!err && request->action == RUN_TRACE &&
	       (option = getopt_long(argc, argv, letters, options.items, NULL)) != -1)
		err = take_option(request, option, argv, error);
	vec_free(&options);
	return err;
}

static int parse(struct trace_request *request, int argc, char **argv, struct error *error)
{
	int err = take_options(request, argc, argv, error);

	if (err || request->action != RUN_TRACE)
		return err;
	err = take_command(request, argc, argv, error);
	err = err ?: parse_links(getenv("GCTRACE_LINKS"), &request->trace, error);
	err = err ?: check_targets(request, error);
	err = err ?: check_injection(request, error);
	err = err ?: check_request(request, error);
	if (err || !request->dialect->check)
		return err;
	return request->dialect->check(request->dialect->context, error);
}

int run_dialect(const struct dialect *dialect, struct trace_request *request, int argc, char **argv)
{
	struct error error;
	int status;

	*request = (struct trace_request){ .dialect = dialect, .trace.budget = DEFAULT_BUDGET };
	if (parse(request, argc, argv, &error)) {
		error__print(&error);
		status = EXIT_USAGE;
	} else if (request->action == SHOW_HELP) {
		status = print_and_flush(dialect->help);
	} else if (request->action == SHOW_VERSION) {
		status = print_and_flush("gctrace " GCTRACE_VERSION "\n");
	} else {
		status = request->dry_run ? dry_run(&request->trace)
					  : dialect->run(dialect->context);
	}
	vec_free(&request->pids);
	vec_free(&request->outputs.paths);
	selector__clear(&request->trace.selector);
	custom_runtimes__free(&request->trace.customs);
	return status;
}
