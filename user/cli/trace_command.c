/* gctrace -p and gctrace --: one trace, from the checks before it to the reports after it. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/invoker.h"
#include "cli/pause_log.h"
#include "cli/preload.h"
#include "cli/signals.h"
#include "cli/trace_messages.h"
#include "cli/trace_request.h"
#include "cli/usage.h"
#include "inject/injection.h"
#include "inject/survey.h"
#include "profile/diagnose.h"
#include "target/launch.h"
#include "trace/tracer.h"
#include "util/clock.h"

#define CHECKPOINT_EVERY_NS (60 * NS_PER_S)

struct run {
	struct trace_request request;
	struct launch launch;
	char *library; /* the sampler's path, or NULL */
	bool preloads;
	const char *obstacle; /* to preloading it */
	VEC(struct injection *) injections;
	struct outputs *outputs;
	struct tracer *tracer;
	struct pause_log log;
	struct status_line status;
	struct early_notes notes;
	struct signals signals;
	bool interrupted;
};

static bool is_host_wide(const struct run *run)
{
	return selector__is_set(&run->request.trace.selector);
}

static char *default_stem(const struct run *run)
{
	struct process process = { .pid = run->launch.pid };
	char comm[COMM_SIZE];

	if (run->request.pids.count != 1 && !run->request.command)
		return xstrdup("gctrace-all");
	if (run->request.command) {
		snprintf(comm, sizeof(comm), "%s", lbasename(run->request.command[0]));
	} else {
		process.pid = run->request.pids.items[0];
		process__read_comm(&process, comm);
	}
	return output_stem(comm, process.pid);
}

static int open_outputs(struct run *run, struct error *error)
{
	const struct trace_request *request = &run->request;
	char *stem = default_stem(run);
	bool stdout_is_free;

	run->outputs =
		outputs__open(&request->outputs, stem, request->command ? stderr : stdout, error);
	free(stem);
	if (!run->outputs)
		return -EIO;
	stdout_is_free = !request->command && !outputs__take_stdout(run->outputs);
	run->log = (struct pause_log){ .fd = -1,
				       .min_pause_ns = request->min_pause_ns,
				       .status = &run->status };
	if (request->log)
		run->log.fd = stdout_is_free ? STDOUT_FILENO : STDERR_FILENO;
	status_line__init(&run->status, !request->command);
	return 0;
}

static bool could_inject(const struct process *process, const struct address_space *space)
{
	struct error refusal;
	struct survey survey;

	return !survey__take(&survey, process, space, &refusal) && !survey.is_preloaded;
}

static int begin_injections(struct run *run, struct error *error)
{
	vec_for_each(injection, &run->injections) {
		if (injection__begin(*injection, run->request.trace.interval, error))
			return -ENOTSUP;
	}
	return 0;
}

/* No process is changed unless all seem fit. */
static int inject(struct run *run, struct error *error)
{
	vec_for_each(pid, &run->request.pids) {
		struct injection *injection = injection__new(*pid, error);

		if (!injection)
			return -ENOTSUP;
		vec_push(&run->injections, injection);
	}
	return begin_injections(run, error);
}

static void end_injections(struct run *run)
{
	if (run->injections.count) {
		status_line__hide(&run->status);
		tracer__await_probes(run->tracer);
	}
	vec_for_each(injection, &run->injections) {
		injection__end(*injection, run->request.trace.live, tracer__profile(run->tracer));
		injection__free(*injection);
	}
	vec_free(&run->injections);
}

static void say_notes(struct run *run)
{
	early_notes__say(&run->notes, run->tracer, &run->status);
}

static int attach(struct run *run, struct error *error)
{
	const struct profile *profile = tracer__profile(run->tracer);

	if (run->request.trace.injects && inject(run, error))
		return -ENOTSUP;
	vec_for_each(pid, &run->request.pids) {
		if (tracer__add(run->tracer, *pid, error))
			return -ESRCH;
	}
	tracer__start(run->tracer);
	/* Until our probes were on, another gctrace was free to restore the entries. */
	if (begin_injections(run, error))
		return -ENOTSUP;
	report_unmatched(&run->request, NULL);
	if (tracer__has_probed(run->tracer) || is_host_wide(run) ||
	    (run->request.trace.follow_children && tracer__running(run->tracer))) {
		warn_of_live_cost(&run->request, run->tracer);
		say_notes(run);
		announce(&run->request, profile);
		return 0;
	}
	say_diagnostics(profile);
	return explain_nothing_found(&run->request, error);
}

/* Once the command has been started, it runs to its end, whether or not it can be traced. */
static int launch(struct run *run, struct error *error)
{
	struct profile *profile = tracer__profile(run->tracer);
	int err = launch__start(&run->launch, error);

	if (err)
		return err;
	if (run->obstacle)
		diagnose_sampler_not_preloaded(about_trace(profile), run->obstacle);
	if (!run->launch.held)
		diagnose_command_not_held(about_process(profile, run->launch.pid));
	err = tracer__add(run->tracer, run->launch.pid, error);
	if (!err) {
		tracer__start(run->tracer);
		warn_of_live_cost(&run->request, run->tracer);
		say_notes(run);
	}
	launch__release(&run->launch);
	return err;
}

static void checkpoint(struct run *run)
{
	tracer__catch_up(run->tracer);
	status_line__hide(&run->status);
	outputs__checkpoint(run->outputs, tracer__snapshot(run->tracer));
}

static void take_signals(struct run *run)
{
	for (int number; (number = signals__next(&run->signals, run->launch.pid));) {
		if (number == SIGUSR1) {
			checkpoint(run);
		} else if (number == SIGTSTP) {
			status_line__hide(&run->status);
			tracer__suspend(run->tracer);
			raise(SIGSTOP);
		} else if (number != SIGQUIT || !run->request.command) {
			/*
			 * SIGQUIT asks some runtimes for a dump of their threads, and they
			 * go on.
			 */
			run->interrupted = true;
		}
	}
}

static bool has_work(const struct run *run)
{
	return run->request.command ? tracer__is_running(run->tracer, run->launch.pid)
				    : is_host_wide(run) || tracer__running(run->tracer) > 0;
}

static void trace(struct run *run)
{
	struct profile *profile = tracer__profile(run->tracer);
	uint64_t length_ns =
		MIN(run->request.duration_ns ?: UINT64_MAX, UINT64_MAX - profile->start_ns);
	uint64_t checkpoint_ns = profile->start_ns + CHECKPOINT_EVERY_NS;

	while (!run->interrupted && has_work(run) && now_ns() - profile->start_ns < length_ns) {
		if (tracer__step(run->tracer, profile->start_ns + length_ns, run->signals.fd))
			take_signals(run);
		/* What is noted at the very end is in the summary, which follows at once. */
		if (has_work(run))
			say_notes(run);
		pause_log__write(&run->log);
		if (status_line__is_due(&run->status))
			show_progress(&run->status, profile);
		if (now_ns() >= checkpoint_ns) {
			checkpoint(run);
			checkpoint_ns = now_ns() + CHECKPOINT_EVERY_NS;
		}
	}
	if (run->request.command && !has_work(run) && tracer__has_live_process(run->tracer))
		diagnose_descendants_ran_on(about_trace(profile));
	if (is_host_wide(run))
		note_omissions(run->tracer);
	if (getenv("GCTRACE_DEBUG"))
		say("the longest step of the control loop took %.1f ms, and at most %.1f of CPU time",
		    (double)tracer__longest_step(run->tracer).wall_ns / NS_PER_MS,
		    (double)tracer__longest_step(run->tracer).cpu_ns / NS_PER_MS);
	tracer__stop(run->tracer);
}

static int report(struct run *run)
{
	struct error error;

	report_unmatched(&run->request, tracer__profile(run->tracer));
	status_line__hide(&run->status);
	pause_log__finish(&run->log, tracer__profile(run->tracer));
	if (is_host_wide(run) && !tracer__has_probed(run->tracer)) {
		say("no process that could be traced was selected; --dry-run lists what is");
	} else if (!tracer__has_probed(run->tracer)) {
		explain_nothing_found(&run->request, &error);
		error__print(&error);
	}
	return outputs__finish(run->outputs, tracer__profile(run->tracer), true);
}

static void plan_preload(struct run *run)
{
	struct trace_options *options = &run->request.trace;
	bool asked = options->force_method && options->method == METHOD_PRELOAD;

	options->sampler_library = run->library = find_sampler_library();
	if (run->request.command && !options->skip_allocs &&
	    (asked || (!options->force_method && options->budget))) {
		run->obstacle = obstacle_to_preload(run->library, run->request.command[0]);
		run->preloads = !run->obstacle;
	}
	options->expects_sampler = run->preloads || (asked && !run->obstacle);
}

static int prepare_command(void *context)
{
	const struct run *run = context;
	int err = invoker__become();

	if (!err && run->preloads)
		preload_into_environment(run->library, run->request.trace.interval);
	return err;
}

static int start(struct run *run, struct error *error)
{
	struct trace_request *request = &run->request;

	plan_preload(run);
	if (request->command &&
	    launch__fork(&run->launch, request->command, prepare_command, run, error))
		return -ECHILD;
	signals__take_over(&run->signals, request->command);
	if (request->pids.count && !request->trace.injects)
		request->trace.could_inject = could_inject;
	request->trace.on_pause = pause_log__on_pause;
	request->trace.context = &run->log;
	run->tracer = tracer__new(&request->trace, error);
	if (!run->tracer || open_outputs(run, error))
		return -EIO;
	return request->command ? launch(run, error) : attach(run, error);
}

static int run_trace(void *context)
{
	struct run *run = context;
	struct error error;
	int err = start(run, &error);

	if (err) {
		error__print(&error);
		if (run->injections.count && tracer__running(run->tracer))
			tracer__stop(run->tracer);
		end_injections(run);
	} else {
		trace(run);
		end_injections(run);
		err = report(run);
	}
	tracer__free(run->tracer);
	outputs__free(run->outputs);
	free(run->library);
	if (run->launch.started && !run->launch.ended)
		signals__wait_for(&run->signals, run->launch.pid);
	if (run->launch.pid > 0)
		launch__reap(&run->launch);
	signals__close(&run->signals);
	/* A shell leaves a loop only if its child died of the Ctrl-C. */
	if (run->signals.keyboard_interrupt && run->launch.signal == SIGINT) {
		signals__release();
		raise(SIGINT);
	}
	if (run->launch.started && run->launch.status)
		return run->launch.status;
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int trace_command(int argc, char **argv)
{
	struct run run = { 0 };
	struct tracing_command command = { .name = "gctrace",
					   .help = trace_help,
					   .has_log = true,
					   .run = run_trace,
					   .context = &run };

	return run_tracing_command(&command, &run.request, argc, argv);
}
