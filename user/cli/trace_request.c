#include "cli/trace_request.h"

#include <errno.h>
#include <getopt.h>

#include "cli/dry_run.h"

#define DEFAULT_BUDGET 0.02

static int parse_only(const struct command_option *option, const char *text, struct error *error)
{
	struct trace_options *options = option->value;

	options->skip_allocs = !strcmp(text, "pauses");
	options->skip_pauses = !strcmp(text, "allocs");
	return options->skip_allocs || options->skip_pauses
		       ? 0
		       : error__refuse(error, "--only", text, "use pauses or allocs");
}

static int parse_interval(const struct command_option *option, const char *text,
			  struct error *error)
{
	uint64_t *interval = option->value;

	if (parse_size("--interval", text, interval, error))
		return -EINVAL;
	return *interval && *interval <= MAX_INTERVAL
		       ? 0
		       : error__refuse(error, "--interval", text,
				       "give a size from 1 to 1GiB, such as 512K");
}

static int parse_method(const struct command_option *option, const char *text, struct error *error)
{
	struct trace_options *options = option->value;

	options->force_method = strcmp(text, "auto") != 0;
	if (!options->force_method || method_from_name(text, &options->method))
		return 0;
	return error__refuse(error, "--method", text,
			     "use auto, every-call, burst, refill or preload");
}

static int parse_budget(const struct command_option *option, const char *text, struct error *error)
{
	double *budget = option->value;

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

static int parse_selection(const struct command_option *option, const char *text,
			   struct error *error)
{
	return selector__add(option->value, option->variant, text, error);
}

static int parse_pause(const struct command_option *option, const char *text, struct error *error)
{
	return custom_runtimes__add_pause(option->value, text, error);
}

static int parse_alloc(const struct command_option *option, const char *text, struct error *error)
{
	return custom_runtimes__add_alloc(option->value, text, error);
}

/* Without the dashes, a mistyped word would be run as root. */
static int take_command(struct trace_request *request, int argc, char **argv, struct error *error)
{
	if (optind == argc)
		return 0;
	if (request->kind->is_endless) {
		error__set(error, -EINVAL, "%s takes no '%s'", request->kind->name, argv[optind]);
		return error__cure(
			error, -EINVAL,
			"name processes with -p, --comm, --unit and their kin; see `%s --help`",
			request->kind->name);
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
	if (!is_named && !selector__is_set(selector) && !request->kind->is_endless)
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

static int take_options(struct trace_request *request, int argc, char **argv)
{
	const struct tracing_command *command = request->kind;
	struct trace_options *trace = &request->trace;
	struct selector *selector = &trace->selector;
	const struct command_option common[] = {
		{ "--pid", 'p', .pids = &request->pids },
		{ "--all", 'a', .flag = &selector->all },
		{ "--comm", .parse = parse_selection, selector, BY_COMM },
		{ "--cgroup", .parse = parse_selection, selector, BY_CGROUP },
		{ "--unit", .parse = parse_selection, selector, BY_UNIT },
		{ "--container", .parse = parse_selection, selector, BY_CONTAINER },
		{ "--exclude", .parse = parse_selection, selector, EXCLUDING },
		{ "--dry-run", .flag = &request->dry_run },
		{ "--duration", 'd', .length_ns = &request->duration_ns },
		{ "--children", .flag = &trace->follow_children },
		{ "--only", .parse = parse_only, trace },
		{ "--interval", .parse = parse_interval, &trace->interval },
		{ "--method", .parse = parse_method, trace },
		{ "--budget", .parse = parse_budget, &trace->budget },
		{ "--live", .flag = &trace->live },
		{ "--pause", .parse = parse_pause, &trace->customs },
		{ "--alloc", .parse = parse_alloc, &trace->customs },
		{ "--version", 'V', .answer = "gctrace " GCTRACE_VERSION "\n" },
		{ 0 },
	};
	const struct command_option for_logs[] = {
		{ "--log", .flag = &request->log },
		{ "--min-pause", .time_ns = &request->min_pause_ns },
		{ 0 },
	};
	const struct command_option for_reports[] = {
		{ "--faults", .flag = &trace->faults },
		{ "--inject", .flag = &trace->injects },
		{ 0 },
	};
	struct command_syntax syntax = {
		.command = command->name,
		.help = command->help,
		.tables = { common, command->options, command->has_log ? for_logs : NULL,
			    command->is_endless ? NULL : for_reports },
		.outputs = command->is_endless ? NULL : &request->outputs,
	};

	return parse_options(&syntax, argc, argv);
}

static int complete_request(struct trace_request *request, int argc, char **argv,
			    struct error *error)
{
	int err = take_command(request, argc, argv, error);

	err = err ?: parse_links(getenv("GCTRACE_LINKS"), &request->trace, error);
	err = err ?: check_targets(request, error);
	err = err ?: check_injection(request, error);
	err = err ?: check_request(request, error);
	if (err || !request->kind->check)
		return err;
	return request->kind->check(request->kind->context, error);
}

int run_tracing_command(const struct tracing_command *command, struct trace_request *request,
			int argc, char **argv)
{
	struct error error;
	int status;

	*request = (struct trace_request){ .kind = command, .trace.budget = DEFAULT_BUDGET };
	status = take_options(request, argc, argv);
	if (status == OPTIONS_PARSED && complete_request(request, argc, argv, &error))
		status = usage_error(&error);
	if (status == OPTIONS_PARSED)
		status = request->dry_run ? dry_run(&request->trace)
					  : command->run(command->context);
	vec_free(&request->pids);
	vec_free(&request->outputs.paths);
	selector__clear(&request->trace.selector);
	custom_runtimes__free(&request->trace.customs);
	return status;
}
