/* gctrace agent: one thread traces and keeps the counters, and the server's ask it for copies. */
#include <errno.h>
#include <malloc.h>
#include <unistd.h>

#include "agent/exposition.h"
#include "agent/server.h"
#include "cli/commands.h"
#include "cli/endless.h"
#include "cli/pause_log.h"
#include "cli/usage.h"

#define DEFAULT_ADDRESS "127.0.0.1:9464"
#define DEFAULT_MAX_SERVICES 500
#define DEFAULT_EXPIRY_NS (900 * NS_PER_S)
#define UPDATE_EVERY_NS (10 * NS_PER_S)

static const char help[] =
	"Usage: gctrace agent [options]\n"
	"\n"
	"Traces the host, and serves what it finds: /metrics for Prometheus, /debug/pprof/allocs\n"
	"and, with --live, /debug/pprof/heap for Parca and Alloy, /recording, /healthz, and a report\n"
	"at /.\n"
	"\n"
	"What to trace (by default, -a):\n" TARGET_OPTIONS_HELP
	"  -p, --children, -d, --only, --live, --pause, --alloc, --budget, --method, --interval,\n"
	"  --log and --min-pause are as in `gctrace --help`.\n"
	"\n"
	"Serving:\n"
	"      --listen ADDR:PORT  by default " DEFAULT_ADDRESS "; port 0 takes a free one\n"
	"      --group GROUP       who besides root may read stacks (" DEFAULT_GROUP "); /metrics\n"
	"                          and /healthz are open to every local user\n"
	"      --token-file FILE   instead, requests must carry the bearer token in this file\n"
	"      --no-auth           instead, serve everything to everyone, also beyond loopback\n"
	"      --tls-cert FILE     serve HTTPS with this certificate, in PEM\n"
	"      --tls-key FILE      and this key\n"
	"\n"
	"Series:\n"
	"      --max-services N    sets of comm, unit and container that get their own (500)\n"
	"      --expire TIME       how long they outlast their last process (15m)\n"
	"      --pid-label         give each process its own\n"
	"\n"
	"Examples:\n"
	"  sudo gctrace agent\n"
	"  sudo gctrace agent --listen :9464 --token-file token --tls-cert cert.pem --tls-key key.pem\n"
	"  sudo gctrace agent --unit 'app-*' --log --min-pause 100ms\n";

struct agent {
	struct trace_request request;
	struct listener_options listening;
	struct counter_options counting;

	struct endless endless;
	struct pause_log log;
	struct counters *counters;
	struct mailbox mailbox;
	struct routes routes;
	struct listener listener;
	struct server *server;

	uint64_t updated_ns;
	uint64_t compacted_hour;
};

static int check_options(void *context, struct error *error)
{
	return listener_options__check(&((struct agent *)context)->listening, error);
}

static void on_pause(void *context, const struct profile *profile,
		     const struct pause_report *report)
{
	pause_log__on_pause(&((struct agent *)context)->log, profile, report);
}

static void on_interval(void *context, const struct interval *interval)
{
	counters__add(((struct agent *)context)->counters, interval);
}

static void update_counters(struct agent *agent)
{
	tracer__catch_up(agent->endless.tracer);
	tracer__snapshot(agent->endless.tracer);
	counters__update_stacks(agent->counters);
	agent->updated_ns = now_ns();
}

/* It takes no snapshot, which a scrape should not cost. */
static void write_metrics(struct agent *agent, FILE *out)
{
	struct profile *profile = tracer__profile(agent->endless.tracer);
	uint64_t omissions[OMISSION_COUNT], now = now_ns();

	vec_for_each(process, &profile->processes)
		profile__cut(profile, *process, now, CUT_ROUTINE);
	counters__update(agent->counters);
	tracer__count_omissions(agent->endless.tracer, omissions);
	exposition__write(agent->counters, omissions, out);
}

static void serve_view(struct agent *agent, struct job *job)
{
	int pid = job->query.pid;

	if (pid && !job->window && !tracer__is_running(agent->endless.tracer, pid))
		return;
	if (job->kind == JOB_OPEN_WINDOW) {
		job->window = counters__open_window(agent->counters, &job->query);
		return;
	}
	if (job->window)
		counters__update_stacks(job->window);
	job->view = counters__view(job->window ?: agent->counters, job->view_kind, &job->query);
	/* Those of one that has ended meanwhile are no longer under its PID. */
	if (pid && tracer__is_running(agent->endless.tracer, pid))
		diagnostics__narrow(job->view);
}

static void run_job(void *context, struct job *job)
{
	struct agent *agent = context;
	bool is_for_view = job->kind == JOB_OPEN_WINDOW || job->kind == JOB_VIEW;
	struct counters *window = job->window;
	uint64_t cpu_ns;

	if (is_for_view)
		update_counters(agent);
	cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (is_for_view)
		serve_view(agent, job);
	else if (job->kind == JOB_METRICS)
		write_metrics(agent, job->metrics);
	if (window) {
		counters__close_window(agent->counters, window);
		job->window = NULL;
	}
	tracer__exempt(agent->endless.tracer, clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
}

static void do_chores(struct agent *agent)
{
	uint64_t now = now_ns();

	/* Hourly, so that an hour's worst pauses get stacks however long earlier ones were. */
	if (endless__wants_compaction(&agent->endless, now / NS_PER_HOUR > agent->compacted_hour)) {
		tracer__compact_stacks(agent->endless.tracer);
		counters__forget_numbers(agent->counters);
		agent->compacted_hour = now / NS_PER_HOUR;
		malloc_trim(0);
	} else if (now > agent->updated_ns + UPDATE_EVERY_NS) {
		update_counters(agent);
	}
	server__sweep(agent->server);
	pause_log__write(&agent->log);
	endless__tell_notes(&agent->endless);
}

static int start(struct agent *agent, struct error *error)
{
	struct trace_request *request = &agent->request;
	int err;

	request->trace.on_pause = on_pause;
	request->trace.on_interval = on_interval;
	request->trace.context = agent;
	if (listener__open(&agent->listener, &agent->listening, error))
		return -EIO;
	err = endless__open(&agent->endless, request, error);
	if (agent->endless.tracer)
		agent->counters =
			counters__new(&agent->counting, tracer__profile(agent->endless.tracer));
	agent->server = err ? NULL : server__start(&agent->listener, &agent->routes, error);
	if (!agent->server)
		return -EIO;
	endless__watch(&agent->endless, agent->mailbox.fd);
	tracer__start(agent->endless.tracer);
	agent->compacted_hour = now_ns() / NS_PER_HOUR;
	if (agent->listener.token && !agent->listener.key && !agent->listener.is_loopback)
		say("the token crosses the network in the clear; --tls-cert and --tls-key hide it");
	if (agent->listener.group)
		say("stacks are served only to root and the group %s", agent->listener.group);
	say("tracing %zu processes; serving on %s", tracer__running(agent->endless.tracer),
	    agent->listener.url);
	return 0;
}

static int run_agent(void *context)
{
	struct agent *agent = context;
	uint64_t job_ns = UINT64_MAX;
	struct error error;
	int err;

	/* Or each request's thread would keep memory of its own. */
	mallopt(M_ARENA_MAX, 2);
	agent->log = (struct pause_log){ .fd = agent->request.log ? STDOUT_FILENO : -1,
					 .min_pause_ns = agent->request.min_pause_ns };
	mailbox__init(&agent->mailbox);
	routes__init(&agent->routes, &agent->mailbox, agent->request.trace.live);
	err = start(agent, &error);
	if (err)
		error__print(&error);
	while (!err && !agent->endless.is_over) {
		bool was_woken = endless__step(&agent->endless, job_ns);

		job_ns = mailbox__serve(&agent->mailbox, was_woken, run_job, agent);
		do_chores(agent);
	}
	mailbox__close(&agent->mailbox);
	if (!err) {
		tracer__stop(agent->endless.tracer);
		pause_log__finish(&agent->log, tracer__profile(agent->endless.tracer));
	}
	server__stop(agent->server);
	endless__close(&agent->endless);
	counters__free(agent->counters);
	mailbox__clear(&agent->mailbox);
	listener__close(&agent->listener);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int agent_command(int argc, char **argv)
{
	struct agent agent = { .listening.address = DEFAULT_ADDRESS,
			       .counting = { DEFAULT_MAX_SERVICES, DEFAULT_EXPIRY_NS, false } };
	const struct command_option options[] = {
		{ "--listen", .text = &agent.listening.address },
		{ "--group", .text = &agent.listening.group },
		{ "--token-file", .text = &agent.listening.token_file },
		{ "--no-auth", .flag = &agent.listening.without_auth },
		{ "--tls-cert", .text = &agent.listening.certificate_file },
		{ "--tls-key", .text = &agent.listening.key_file },
		{ "--max-services", .count = &agent.counting.max_services },
		{ "--expire", .length_ns = &agent.counting.expiry_ns },
		{ "--pid-label", .flag = &agent.counting.by_pid },
		{ 0 },
	};
	struct tracing_command command = { .name = "gctrace agent",
					   .help = help,
					   .is_endless = true,
					   .has_log = true,
					   .options = options,
					   .check = check_options,
					   .run = run_agent,
					   .context = &agent };

	return run_tracing_command(&command, &agent.request, argc, argv);
}
