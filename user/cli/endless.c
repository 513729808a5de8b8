#include "cli/endless.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "cli/trace_messages.h"
#include "util/clock.h"

#define FULLNESS_TO_COMPACT 0.5
#define SWEEP_EVERY_NS NS_PER_S

int endless__open(struct endless *endless, const struct trace_request *request, struct error *error)
{
	endless->request = request;
	endless->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	signals__take_over(&endless->signals, false);
	endless__watch(endless, endless->signals.fd);
	endless->tracer = tracer__new(&request->trace, error);
	if (!endless->tracer)
		return -EIO;
	vec_for_each(pid, &request->pids) {
		if (tracer__add(endless->tracer, *pid, error))
			return -ESRCH;
	}
	return 0;
}

void endless__close(struct endless *endless)
{
	tracer__free(endless->tracer);
	signals__close(&endless->signals);
	if (endless->epoll_fd > 0)
		close(endless->epoll_fd);
}

void endless__watch(struct endless *endless, int fd)
{
	epoll_ctl(endless->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static void take_signals(struct endless *endless)
{
	for (int number; (number = signals__next(&endless->signals, 0));) {
		if (number == SIGTSTP) {
			if (endless->on_suspend)
				endless->on_suspend(endless->request->trace.context);
			tracer__suspend(endless->tracer);
			raise(SIGSTOP);
			endless->was_suspended = true;
		} else if (number != SIGUSR1) {
			endless->is_over = true;
		}
	}
}

static void release_files(struct endless *endless, uint64_t now)
{
	if (now < endless->swept_ns + SWEEP_EVERY_NS)
		return;
	endless->swept_ns = now;
	if (elf_cache__sweep(tracer__session(endless->tracer)->files, now))
		malloc_trim(0);
}

/* What has made way can then be said again, when it happens again. */
static void forget_diagnostics(struct endless *endless, uint64_t now)
{
	struct profile *profile = tracer__profile(endless->tracer);

	if (now - MAX(endless->forgotten_ns, profile->start_ns) < NS_PER_HOUR)
		return;
	hashmap__clear(&profile->diagnostics.raised);
	endless->forgotten_ns = now;
}

bool endless__step(struct endless *endless, uint64_t deadline_ns)
{
	const struct trace_request *request = endless->request;
	uint64_t end_ns = saturating_add(tracer__profile(endless->tracer)->start_ns,
					 request->duration_ns ?: UINT64_MAX);
	bool was_woken = tracer__step(endless->tracer, MIN(deadline_ns, end_ns), endless->epoll_fd);

	if (was_woken)
		take_signals(endless);
	forget_diagnostics(endless, now_ns());
	release_files(endless, now_ns());
	endless->is_over |=
		now_ns() >= end_ns || (request->pids.count && !tracer__running(endless->tracer));
	return was_woken;
}

void endless__tell_notes(struct endless *endless)
{
	say_new_diagnostics(tracer__profile(endless->tracer), &endless->last_said, NULL);
}

bool endless__wants_compaction(const struct endless *endless, bool is_due)
{
	return !tracer__is_bursting(endless->tracer) &&
	       (is_due ||
		profile__fullness(tracer__profile(endless->tracer)) > FULLNESS_TO_COMPACT);
}
