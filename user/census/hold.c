/*
 * A thread of our own seizes the process, and lets go by ending: the kernel then detaches every
 * tracee at once, stopped or not. That is also what happens when gctrace is killed, so there is
 * only one way out, and each census tests it.
 *
 * A stop is only ever peeked at (WNOWAIT). To collect one would clear its signal, which would be
 * lost if we died before passing it on.
 */
#include "census/hold.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/seize.h"
#include "target/watchdog.h"
#include "util/clock.h"
#include "util/hashmap.h"

#define TICK_MS 20
#define WATCHER_TICK_MS 200
#define MAX_SEIZE_ROUNDS 64
/* By then, a thread that set off the trigger and has not stopped is not ours. */
#define LOST_HIT_NS (500 * NS_PER_MS)
#define WATCHDOG_GRACE_NS NS_PER_S
#define OWN_TRACEES (__WALL | __WNOTHREAD)
#define ANY_CHANGE (WSTOPPED | WEXITED | WNOHANG | OWN_TRACEES)

struct hold {
	const struct hold_request *request;
	struct error *error;
	atomic_bool is_cancelled;
	int changes_fd; /* SIGCHLD */
	int done_fd;
	struct watchdog watchdog;

	/* The tracing thread's, until it has ended. */
	struct hashmap seized;
	struct hold_moment moment;
	int witness; /* a thread that is known to have stopped */
	int err;
};

static void feed_watchdog(struct hold *hold)
{
	watchdog__feed(&hold->watchdog, hold->request->max_hold_ns + WATCHDOG_GRACE_NS);
}

static int seize_listed(struct hold *hold, const pid_list *threads, bool *found_new)
{
	vec_for_each(tid, threads) {
		int err;

		if (hashmap__insert(&hold->seized, (uint64_t)*tid)->value++)
			continue;
		err = seize_thread(hold->request->process, *tid,
				   PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC, hold->error);
		if (err && err != -ESRCH && err != -EALREADY)
			return err;
		*found_new |= err != -EALREADY;
	}
	return 0;
}

/* The children of a seized thread are born seized, so this soon finds no more. */
static int seize_all(struct hold *hold)
{
	const struct process *process = hold->request->process;
	pid_list threads = { 0 };
	bool found_new = true;
	int err = 0;

	for (int round = 0; round < MAX_SEIZE_ROUNDS && found_new && !err; round++) {
		found_new = false;
		threads.count = 0;
		feed_watchdog(hold);
		list_threads(process->pid, &threads);
		err = process__has_ended(process) ? -ESRCH
						  : seize_listed(hold, &threads, &found_new);
	}
	vec_free(&threads);
	hashmap__clear(&hold->seized);
	return err;
}

static void await_change(const struct hold *hold, int timeout_ms)
{
	struct pollfd changes = { .fd = hold->changes_fd, .events = POLLIN };
	struct signalfd_siginfo info;

	if (poll(&changes, 1, timeout_ms) > 0)
		while (read(hold->changes_fd, &info, sizeof(info)) > 0)
			;
}

static void collect(int tid)
{
	siginfo_t change;

	waitid(P_PID, (id_t)tid, &change, ANY_CHANGE);
}

static bool is_hit(const struct hold *hold, const siginfo_t *stop)
{
	const volatile struct trigger_state *state = trigger__state(hold->request->trigger);

	return stop->si_status == (int)state->signal &&
	       thread_status_number(stop->si_pid, "NSpid:") == state->own_tid;
}

/* Lets the thread go on as it would have with no tracer, unless this is the stop that we want. */
static int serve(struct hold *hold, const siginfo_t *change)
{
	int tid = change->si_pid, event = change->si_status >> 8;
	long signal = change->si_status & 0xff;

	if (change->si_code != CLD_TRAPPED) {
		collect(tid);
	} else if (event == PTRACE_EVENT_EXEC) {
		return -ENOEXEC;
	} else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		ptrace(PTRACE_LISTEN, tid, 0, 0);
	} else if (!event && is_hit(hold, change)) {
		collect(tid);
		hold->witness = tid;
	} else {
		ptrace(PTRACE_CONT, tid, 0, event ? 0 : signal);
	}
	return 0;
}

static int idle(struct hold *hold)
{
	const volatile struct trigger_state *state = trigger__state(hold->request->trigger);
	int err = 0;

	if (process__has_ended(hold->request->process))
		return -ESRCH;
	if (state->signal && now_ns() > state->time_ns + LOST_HIT_NS) {
		err = seize_all(hold);
		trigger__arm(hold->request->trigger, true);
	}
	await_change(hold, TICK_MS);
	return err;
}

static int wait_for_hit(struct hold *hold)
{
	const struct hold_request *request = hold->request;
	const volatile struct trigger_state *state = trigger__state(request->trigger);
	int err = 0;

	trigger__arm(request->trigger, true);
	while (!err && !hold->witness) {
		siginfo_t change = { 0 };

		feed_watchdog(hold);
		waitid(P_ALL, 0, &change, ANY_CHANGE | WNOWAIT);
		if (hold->is_cancelled)
			err = -EINTR;
		else if (now_ns() > request->wait_until_ns)
			err = -ETIMEDOUT;
		else
			err = change.si_pid ? serve(hold, &change) : idle(hold);
	}
	trigger__arm(request->trigger, false);
	if (err)
		return err;
	hold->moment.start_ns = state->time_ns;
	for (int i = 0; i < TRIGGER_ARGUMENTS; i++)
		hold->moment.arguments[i] = state->arguments[i];
	return 0;
}

static int await_stop(struct hold *hold, int tid)
{
	for (;;) {
		siginfo_t change = { 0 };

		if (waitid(P_PID, (id_t)tid, &change, ANY_CHANGE | WNOWAIT) || change.si_pid) {
			if (!hold->witness && change.si_code == CLD_TRAPPED)
				hold->witness = tid;
			return 0;
		}
		/* The first thread's end is not reported before the others'. */
		if (thread_state(tid) == 'Z')
			return 0;
		if (hold->is_cancelled)
			return -EINTR;
		if (now_ns() > hold->moment.deadline_ns)
			return -ETIME;
		await_change(hold, 1);
	}
}

/*
 * At a collection the runtime keeps its other threads off the heap, and only those that spin are
 * stopped. To wake a sleeping one could fail its system call with EINTR.
 */
static int stop_others(struct hold *hold)
{
	pid_list threads = { 0 }, stopping = { 0 };
	int err = 0;

	list_threads(hold->request->process->pid, &threads);
	vec_for_each(tid, &threads) {
		if ((!hold->request->trigger || thread_state(*tid) == 'R') &&
		    !ptrace(PTRACE_INTERRUPT, *tid, 0, 0))
			vec_push(&stopping, *tid);
	}
	for (size_t i = 0; i < stopping.count && !err; i++)
		err = await_stop(hold, stopping.items[i]);
	vec_free(&threads);
	vec_free(&stopping);
	return err;
}

static int seize_and_hold(struct hold *hold)
{
	const struct hold_request *request = hold->request;
	uint64_t seized_ns = now_ns();
	siginfo_t unused;
	int err = seize_all(hold);

	if (!err && request->trigger)
		err = wait_for_hit(hold);
	if (err)
		return err;
	if (!request->trigger)
		hold->moment.start_ns = seized_ns;
	hold->moment.deadline_ns = hold->moment.start_ns + request->max_hold_ns;
	feed_watchdog(hold);
	err = stop_others(hold);
	if (err)
		return err;
	request->while_held(request->context, &hold->moment);
	/* Nothing but its death ends a thread's stop. */
	if (ptrace(PTRACE_GETSIGINFO, hold->witness, 0, &unused) && errno == ESRCH)
		return -ESRCH;
	return hold->is_cancelled ? -EINTR : 0;
}

static void trace(void *context)
{
	struct hold *hold = context;

	hold->err = seize_and_hold(hold);
	eventfd_write(hold->done_fd, 1);
}

static void watch(void *context)
{
	struct hold *hold = context;
	const struct hold_watcher *watcher = &hold->request->watcher;
	struct pollfd fds[] = { { hold->done_fd, POLLIN, 0 }, { watcher->fd, POLLIN, 0 } };

	while (!hold->is_cancelled &&
	       (poll(fds, ARRAY_SIZE(fds), WATCHER_TICK_MS) <= 0 || !fds[0].revents))
		hold->is_cancelled = !watcher->goes_on(watcher->context);
}

int hold_process(const struct hold_request *request, uint64_t *held_ns, struct error *error)
{
	struct hold hold = { .request = request, .error = error };
	sigset_t changes;
	int err;

	hold.moment.is_cancelled = &hold.is_cancelled;
	sigemptyset(&changes);
	sigaddset(&changes, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, &changes, NULL);
	hold.changes_fd = signalfd(-1, &changes, SFD_NONBLOCK | SFD_CLOEXEC);
	hold.done_fd = eventfd(0, EFD_CLOEXEC);
	err = hold.changes_fd < 0 || hold.done_fd < 0 ? -errno : watchdog__open(&hold.watchdog);
	if (err) {
		error__set(error, err, "cannot prepare to hold the process: %s", strerror(-err));
	} else {
		err = run_tracing_thread(trace, watch, &hold, error) ?: hold.err;
		watchdog__close(&hold.watchdog);
	}
	*held_ns = hold.moment.start_ns ? now_ns() - hold.moment.start_ns : 0;
	close(hold.changes_fd);
	close(hold.done_fd);
	return err;
}
