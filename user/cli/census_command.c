/* gctrace census: what a running program's heap holds, once or as a series. */
#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "census/taker.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "cli/status_line.h"
#include "cli/usage.h"
#include "profile/census.h"
#include "profile/diagnose.h"
#include "util/clock.h"
#include "util/units.h"

#define DEFAULT_WAIT_NS (30 * NS_PER_S)
#define DEFAULT_MAX_HOLD_NS (2 * NS_PER_S)
#define MAX_TIME_NS (10000 * NS_PER_HOUR)
#define CHECKPOINT_EVERY_NS NS_PER_MINUTE
#define TICK_MS 200

static const char help[] =
	"Usage: gctrace census -p PID [options]\n"
	"\n"
	"Shows what a running program's collected heap holds, by type. It waits for the end of\n"
	"the next major collection, holds the process while it reads the heap, and lets go.\n"
	"It writes nothing to the process, and reports only type names and sizes.\n"
	"\n"
	"  -p, --pid PID           the process\n"
	"      --pages             list each page too: why the heap is larger than what it keeps\n"
	"      --wait TIME         how long to wait for a collection (30s)\n"
	"      --now               wait for none; garbage is then counted too\n"
	"      --max-hold TIME     give up rather than hold the process for longer (2s)\n"
	"      --every TIME        with -d: take a series\n"
	"  -d, --duration TIME     for that long\n"
	"\n"
	"Output (by default a summary, gctrace-COMM-PID.svg and gctrace-COMM-PID.json.gz):\n"
	"  -o, --output FILE       repeatable; - is standard output. The extension sets the format:\n"
	"                          .txt, .html, .svg, .folded, .json, .json.gz, .pb.gz, .pprof\n"
	"      --format NAME       for - and other extensions\n"
	"      --metric METRIC     live-bytes (the default) or live-objects\n"
	"      --top N             show that many types\n"
	"  -h, --help              show this help\n"
	"\n"
	"Examples:\n"
	"  sudo gctrace census -p 4121 --pages -o heap.html\n"
	"  sudo gctrace census -p 4121 --every 1m -d 30m -o growth.html\n"
	"  gctrace diff monday.json.gz friday.json.gz      which types grew\n";

struct run {
	word_list operands;
	pid_list pids;
	struct census_options options;
	struct output_options output_options;
	uint64_t wait_ns;
	uint64_t every_ns;
	uint64_t duration_ns;

	struct census_taker *taker;
	struct outputs *outputs;
	struct signals signals;
	struct status_line status;
	uint64_t start_ns;
	uint64_t checkpoint_ns;
	uint64_t taken;
	uint64_t missed;
	bool is_taking;
	bool is_interrupted;
	bool is_suspended;
};

static int parse_time(const struct command_option *option, const char *text, struct error *error)
{
	uint64_t *ns = option->value;

	if (parse_length(option->name, text, ns, error))
		return -EINVAL;
	return *ns <= MAX_TIME_NS ? 0
				  : error__refuse(error, option->name, text, "give at most 10000h");
}

static int check_request(const struct run *run, struct error *error)
{
	if (run->operands.count)
		return error__refuse(error, "census", run->operands.items[0],
				     "name a running process: gctrace census -p PID");
	if (run->pids.count != 1)
		return conflict(error, "a census is of one process",
				"name it: gctrace census -p PID");
	if (!run->every_ns != !run->duration_ns)
		return conflict(
			error, "a series needs both --every and -d",
			"say how often and for how long, as in --every 1m -d 30m; --wait limits a single census");
	if (run->every_ns && run->duration_ns / run->every_ns >= CENSUS_MAX_POINTS)
		return conflict(error, "a series has at most 10,000 censuses",
				"give a longer --every, or a shorter -d");
	return check_census_metric(run->output_options.report.metric, error)
		       ?: output_options__check(&run->output_options, error);
}

static void show_status(struct run *run)
{
	char taken[64] = "";

	if (run->every_ns)
		snprintf(taken, sizeof(taken), "%s taken   ", format_count(run->taken).text);
	status_line__show(&run->status, "%llu s   %s%sCtrl-C ends",
			  (unsigned long long)((now_ns() - run->start_ns) / NS_PER_S), taken,
			  run->is_taking && !run->options.now ? "waiting for a major collection   "
							      : "");
}

/* Whatever takes time is left until the process has been let go. */
static bool goes_on(void *context)
{
	struct run *run = context;

	for (int number; (number = signals__next(&run->signals, 0));) {
		if (number == SIGUSR1)
			run->checkpoint_ns = 0;
		else if (number == SIGTSTP)
			run->is_suspended = true;
		else
			run->is_interrupted = true;
	}
	if (status_line__is_due(&run->status))
		show_status(run);
	return !run->is_interrupted && !run->is_suspended;
}

static void suspend_if_asked(struct run *run)
{
	if (!run->is_suspended)
		return;
	status_line__hide(&run->status);
	raise(SIGSTOP);
	run->is_suspended = false;
}

static int take_one(struct run *run, uint64_t wait_ns, struct error *error)
{
	int err;

	run->is_taking = true;
	do {
		suspend_if_asked(run);
		err = census_taker__take(run->taker, wait_ns, error);
	} while (err == -EINTR && !run->is_interrupted);
	run->is_taking = false;
	run->taken += !err;
	return err;
}

/* It ends early with the process, so that the next census finds that out. */
static void rest_until(struct run *run, uint64_t time_ns)
{
	struct pollfd fds[] = { { census_taker__process(run->taker)->pidfd, POLLIN, 0 },
				{ run->signals.fd, POLLIN, 0 } };
	uint64_t now;

	do {
		goes_on(run);
		suspend_if_asked(run);
		if (run->taken && now_ns() >= run->checkpoint_ns) {
			status_line__hide(&run->status);
			outputs__checkpoint(run->outputs, census_taker__profile(run->taker));
			run->checkpoint_ns = now_ns() + CHECKPOINT_EVERY_NS;
		}
		now = now_ns();
		if (now < time_ns && !run->is_interrupted)
			poll(fds, ARRAY_SIZE(fds),
			     (int)MIN((time_ns - now) / NS_PER_MS + 1, TICK_MS));
	} while (now < time_ns && !run->is_interrupted && !fds[0].revents);
}

static void note_gaps(struct run *run, int err, const struct error *error)
{
	struct about about = about_process(census_taker__profile(run->taker), run->pids.items[0]);

	if (run->missed)
		diagnose_censuses_missed(about, run->missed);
	if (err && err != -EINTR && err != -ETIMEDOUT)
		diagnose_series_ended_early(about, err, error->cause);
}

static int take_series(struct run *run, struct error *error)
{
	uint64_t end_ns = run->start_ns + run->duration_ns, due_ns = run->start_ns;
	int err = 0;

	run->checkpoint_ns = run->start_ns + CHECKPOINT_EVERY_NS;
	while (due_ns < end_ns && !run->is_interrupted && (!err || err == -ETIMEDOUT)) {
		uint64_t now, next_ns;

		err = take_one(run, MIN(run->wait_ns, end_ns - MIN(now_ns(), end_ns)), error);
		/* After one that ran over its turn, the process is left alone until the next. */
		now = now_ns();
		next_ns = now + run->every_ns - (now - run->start_ns) % run->every_ns;
		if (!err || err == -ETIMEDOUT)
			run->missed +=
				(MIN(next_ns, end_ns) - due_ns - 1) / run->every_ns + (err != 0);
		due_ns = next_ns;
		if (due_ns < end_ns && (!err || err == -ETIMEDOUT))
			rest_until(run, due_ns);
	}
	if (!run->taken)
		return err;
	note_gaps(run, err, error);
	return err == -EINTR || err == -ETIMEDOUT || err == -ESRCH ? 0 : err;
}

static int start(struct run *run, struct error *error)
{
	const struct profile *profile;
	const char *comm;
	char *stem;

	signals__take_over(&run->signals, false);
	status_line__init(&run->status, true);
	run->options.is_series = run->every_ns;
	run->options.watcher = (struct hold_watcher){ run->signals.fd, goes_on, run };
	run->taker = census_taker__new(run->pids.items[0], &run->options, error);
	if (!run->taker)
		return -EIO;
	profile = census_taker__profile(run->taker);
	comm = profile__text(profile, profile->processes.items[0]->comm);
	stem = output_stem(comm, run->pids.items[0]);
	run->outputs = outputs__open(&run->output_options, stem, stdout, error);
	free(stem);
	run->start_ns = now_ns();
	return run->outputs ? 0 : -EIO;
}

static int run_census(struct run *run, struct error *error)
{
	int err = start(run, error);

	if (!err)
		err = run->every_ns ? take_series(run, error) : take_one(run, run->wait_ns, error);
	status_line__hide(&run->status);
	if (err)
		error__print(error);
	if (run->taken)
		err = outputs__finish(run->outputs, census_taker__profile(run->taker), true) ?: err;
	census_taker__free(run->taker);
	outputs__free(run->outputs);
	signals__close(&run->signals);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int census_command(int argc, char **argv)
{
	struct run run = { .wait_ns = DEFAULT_WAIT_NS, .options.max_hold_ns = DEFAULT_MAX_HOLD_NS };
	const struct command_option options[] = {
		{ "--pid", 'p', .pids = &run.pids },
		{ "--pages", .flag = &run.options.pages },
		{ "--wait", .parse = parse_time, &run.wait_ns },
		{ "--now", .flag = &run.options.now },
		{ "--max-hold", .parse = parse_time, &run.options.max_hold_ns },
		{ "--every", .parse = parse_time, &run.every_ns },
		{ "--duration", 'd', .parse = parse_time, &run.duration_ns },
		{ 0 },
	};
	struct command_syntax syntax = {
		"gctrace census", help, { options }, &run.output_options, &run.operands
	};
	int status = parse_options(&syntax, argc, argv);
	struct error error;

	if (status == OPTIONS_PARSED)
		status = check_request(&run, &error) ? usage_error(&error)
						     : run_census(&run, &error);
	vec_free(&run.operands);
	vec_free(&run.pids);
	vec_free(&run.output_options.paths);
	return status;
}
