#include "trace/tracer.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "kernel/calibrate.h"
#include "trace/heap.h"
#include "trace/pacer.h"
#include "trace/renewal.h"
#include "trace/rings.h"
#include "util/clock.h"

/* To start, besides one for each CPU. Each file that a target maps takes another. */
#define MIN_DESCRIPTORS 48
#define MAX_DRAIN_GAP_NS (100 * NS_PER_MS)
/* After a wakeup for other people's processes, they are not listened to for this long. */
#define DEAF_NS (20 * NS_PER_MS)
#define MAX_PUT_OFF_NS (50 * NS_PER_MS)
#define BRIEFLY_DEAF_NS NS_PER_MS
#define SAMPLE_RING_SIZE (16 << 20)
#define LARGE_SAMPLE_RING_SIZE (64 << 20)
#define MAX_WAKEUPS 64
#define TRAPS_PER_FOLLOWED_BLOCK 3

struct tracer {
	struct session session;
	struct family family;
	struct rings rings;
	struct pacer pacer;
	int epoll_fd;
	VEC(struct pollfd) fds;
	uint64_t deaf_until_ns;
	uint64_t alert_until_ns; /* one of ours is starting up, so every wakeup counts */
	uint64_t drained_ns;
	bool has_backlog;
};

/* A fixed interval cannot back off while the loop is held up, as by a first stack's symbols. */
static uint32_t sample_ring_size(const struct trace_options *options)
{
	return options->interval ? LARGE_SAMPLE_RING_SIZE : SAMPLE_RING_SIZE;
}

static uint64_t machine_memory(void)
{
	struct sysinfo info = { 0 };

	sysinfo(&info);
	return ((uint64_t)info.totalram + info.totalswap) * info.mem_unit;
}

/* Each process takes a few descriptors, and with perf events each probe takes one. */
static int allow_all_descriptors(struct error *error)
{
	rlim_t needed = MIN_DESCRIPTORS + (rlim_t)MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		return 0;
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	if (files.rlim_max >= needed)
		return 0;
	error__set(error, -EMFILE, "gctrace may have only %llu open files, and needs at least %llu",
		   (unsigned long long)files.rlim_max, (unsigned long long)needed);
	return error__cure(error, -EMFILE, "raise the limit: ulimit -n 65536");
}

static int open_kernel(struct session *session, struct error *error)
{
	const struct trace_options *options = session->options;

	session->kernel = kernel__load(options->force_links ? options->link_kind : LINK_MULTI,
				       sample_ring_size(options), error);
	if (!session->kernel)
		return -EPERM;
	session->kernel->control->max_request = machine_memory();
	session->kernel->control->page_size = (uint64_t)getpagesize();
	return calibrate(session->kernel, session->workers, !options->force_links, error)
		       ?: kernel__handle_probes(session->kernel, error);
}

struct tracer *tracer__new(const struct trace_options *options, struct error *error)
{
	struct tracer *tracer = xcalloc(1, sizeof(*tracer));
	struct session *session = &tracer->session;
	struct profile_limits limits = tracing_limits;
	int err;

	session->options = options;
	session->workers = workers__new();
	session->files = elf_cache__new();
	session->is_host_wide = selector__is_set(&options->selector);
	if (options->on_interval)
		limits.recent_pauses = limits.longest_pauses = 0;
	session->profile = profile__new_with(&limits);
	session->profile->has_intervals = !options->on_interval;
	session->profile->on_interval = options->on_interval;
	session->profile->context = options->context;
	session__renew_resolver(session);
	governor__init(&session->governor, options->budget, session->is_host_wide);
	tracer->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	err = allow_all_descriptors(error) ?: open_kernel(session, error);
	if (!err)
		epoll_ctl(tracer->epoll_fd, EPOLL_CTL_ADD, readers__fd(session->kernel->readers),
			  &(struct epoll_event){ .events = EPOLLIN });
	if (!err && options->faults)
		err = kernel__follow_faults(session->kernel, error);
	err = err ?: family__init(&tracer->family, session, tracer->epoll_fd, error);
	err = err ?: rings__open(&tracer->rings, &tracer->family, error);
	pacer__init(&tracer->pacer, &tracer->family);
	if (!err)
		return tracer;
	tracer__free(tracer);
	return NULL;
}

void tracer__free(struct tracer *tracer)
{
	struct session *session;

	if (!tracer)
		return;
	session = &tracer->session;
	if (tracer->family.tracees.count)
		tracer__stop(tracer);
	workers__free(session->workers);
	pacer__clear(&tracer->pacer);
	rings__close(&tracer->rings);
	family__clear(&tracer->family);
	kernel__free(session->kernel);
	elf_cache__free(session->files);
	stack_resolver__free(session->resolver);
	profile__free(session->profile);
	close(tracer->epoll_fd);
	vec_free(&tracer->fds);
	free(tracer);
}

int tracer__add(struct tracer *tracer, int pid, struct error *error)
{
	return family__add(&tracer->family, pid, error);
}

void tracer__start(struct tracer *tracer)
{
	struct profile *profile = tracer->session.profile;

	if (tracer->session.is_host_wide)
		family__add_selected(&tracer->family);
	else
		family__add_descendants(&tracer->family);
	/* It takes up to some tenths of a second, which must not count as time that was traced. */
	vec_for_each(tracee, &tracer->family.tracees)
		tracee__prepare(*tracee);
	readers__await(tracer->session.kernel->readers);
	tracer->drained_ns = profile->start_ns = now_ns();
	profile->start_unix_ns = clock_ns(CLOCK_REALTIME);
	vec_for_each(tracee, &tracer->family.tracees) {
		(*tracee)->profile->start_ns = (*tracee)->updated_ns = profile->start_ns;
		(*tracee)->cpu_clock_ns = process__cpu_ns(&(*tracee)->process);
	}
	family__advance(&tracer->family);
	pacer__update(&tracer->pacer);
}

bool tracer__has_probed(const struct tracer *tracer)
{
	return tracer->session.has_probed;
}

bool tracer__is_running(const struct tracer *tracer, int pid)
{
	return hashmap__find(&tracer->family.by_pid, (uint64_t)pid);
}

size_t tracer__running(const struct tracer *tracer)
{
	return tracer->family.by_pid.count;
}

bool tracer__left_out_children(const struct tracer *tracer)
{
	return tracer->family.left_out_children;
}

static uint64_t next_duty_ns(const struct tracer *tracer)
{
	const struct family *family = &tracer->family;
	uint64_t due = pacer__due_ns(&tracer->pacer);

	if (tracer->has_backlog || family->gone.count)
		return 0;
	due = MIN(due, tracer->drained_ns + MAX_DRAIN_GAP_NS);
	/* Newcomers are taken in batches. */
	due = MIN(due, MAX(discovery__due_ns(&family->discovery), family->synced_ns + DEAF_NS));
	return MIN(due, family->deferred_due_ns ?: UINT64_MAX);
}

/* Returns whether process events woke it. */
static bool wait_for_work(struct tracer *tracer, uint64_t deadline_ns, int fd)
{
	struct epoll_event ready[MAX_WAKEUPS];
	uint64_t now = now_ns();
	bool deaf = now < tracer->deaf_until_ns;
	uint64_t until = MIN(MIN(deadline_ns, next_duty_ns(tracer)),
			     deaf ? tracer->deaf_until_ns : UINT64_MAX);
	struct timespec timeout = to_timespec(until > now ? until - now : 0);
	size_t count;
	const struct pollfd *process_fds = process_events__fds(tracer->family.events, &count);
	int woken;

	tracer->fds.count = 0;
	vec_push(&tracer->fds, (struct pollfd){ .fd = tracer->epoll_fd, .events = POLLIN });
	vec_push(&tracer->fds, (struct pollfd){ .fd = fd, .events = POLLIN });
	for (size_t i = 0; !deaf && i < count; i++)
		vec_push(&tracer->fds, process_fds[i]);
	woken = ppoll(tracer->fds.items, tracer->fds.count, &timeout, NULL);
	if (woken > 0 && tracer->fds.items[0].revents) {
		for (int i = epoll_wait(tracer->epoll_fd, ready, MAX_WAKEUPS, 0); i-- > 0;) {
			if (ready[i].data.fd)
				family__note_exit(&tracer->family, ready[i].data.fd);
		}
	}
	return woken > !!tracer->fds.items[0].revents + !!tracer->fds.items[1].revents;
}

/* Those that ended before the rings were drained have no more events to come. */
static void drain_and_bury(struct tracer *tracer)
{
	struct family *family = &tracer->family;
	bool window_done = pacer__window_is_done(&tracer->pacer);
	uint64_t began_ns = now_ns();
	size_t kept = 0;

	vec_for_each(tracee, &family->tracees)
		(*tracee)->drained = (*tracee)->ended;
	tracer->has_backlog = !rings__drain(&tracer->rings);
	if (window_done)
		pacer__end_window(&tracer->pacer);
	vec_for_each(tracee, &family->tracees) {
		if ((*tracee)->drained && !pacer__has_window_on(&tracer->pacer, *tracee)) {
			pacer__retire(&tracer->pacer, *tracee);
			tracee__free(*tracee);
		} else {
			address_space__prune(&(*tracee)->space, began_ns - MIN(began_ns, NS_PER_S));
			family->tracees.items[kept++] = *tracee;
		}
	}
	family->tracees.count = kept;
}

/*
 * Each exec on the host is half a dozen events, and waking for each would cost more than all
 * else.
 */
static void ration_wakeups(struct tracer *tracer, bool woken_by_processes, bool concerned_us)
{
	const struct session *session = &tracer->session;
	uint64_t now = now_ns();

	/* A host's newcomers wait anyway. */
	if (session->is_host_wide) {
		if (woken_by_processes || concerned_us)
			tracer->deaf_until_ns = now + 2 * DEAF_NS;
		return;
	}
	/* With the budget spent, haste only pays where a newcomer may have pauses to time. */
	if (concerned_us && !governor__admits(&session->governor))
		tracer->deaf_until_ns =
			now + (session->has_met_collector ? BRIEFLY_DEAF_NS : DEAF_NS);
	else if (concerned_us)
		tracer->alert_until_ns = now + DEAF_NS;
	else if (woken_by_processes && now > tracer->alert_until_ns)
		tracer->deaf_until_ns = now + DEAF_NS;
}

/* Naming a first stack can take tens of milliseconds, which a newcomer would spend unprobed. */
static bool puts_off_draining(struct tracer *tracer)
{
	uint64_t now = now_ns();

	if (now < tracer->alert_until_ns && now < tracer->drained_ns + MAX_PUT_OFF_NS &&
	    !tracer->has_backlog && !tracer->fds.items[0].revents && !tracer->pacer.bursting)
		return true;
	tracer->drained_ns = now;
	return false;
}

bool tracer__step(struct tracer *tracer, uint64_t deadline_ns, int fd)
{
	bool woken_by_processes = wait_for_work(tracer, deadline_ns, fd);
	bool concerned_us = family__advance(&tracer->family);
	struct pacer *pacer = &tracer->pacer;

	ration_wakeups(tracer, woken_by_processes, concerned_us);
	/* Before the rings: naming a first stack can take longer than a target should wait. */
	if (pacer__is_alarmed(pacer) || now_ns() >= pacer__due_ns(pacer))
		pacer__update(pacer);
	if (!puts_off_draining(tracer))
		drain_and_bury(tracer);
	if (pacer__is_alarmed(pacer))
		pacer__update(pacer);
	pacer__start_window(pacer);
	tracer->session.profile->duration_ns = now_ns() - tracer->session.profile->start_ns;
	return tracer->fds.items[1].revents;
}

void tracer__stand_back(struct tracer *tracer)
{
	pacer__suspend(&tracer->pacer);
	tracer__await_probes(tracer);
}

void tracer__await_probes(struct tracer *tracer)
{
	workers__wait(tracer->session.workers);
}

void tracer__stop(struct tracer *tracer)
{
	struct profile *profile = tracer->session.profile;

	family__sync(&tracer->family);
	while (tracer->pacer.bursting && !pacer__window_is_done(&tracer->pacer))
		usleep(100);
	family__end_all(&tracer->family);
	profile->duration_ns = now_ns() - profile->start_ns;
	drain_and_bury(tracer);
	/* Reading the rings may have turned up newcomers. */
	while (tracer->family.tracees.count) {
		family__end_all(&tracer->family);
		drain_and_bury(tracer);
	}
	pacer__finish(&tracer->pacer);
}

struct session *tracer__session(struct tracer *tracer)
{
	return &tracer->session;
}

struct profile *tracer__profile(struct tracer *tracer)
{
	return tracer->session.profile;
}

const struct profile *tracer__snapshot(struct tracer *tracer)
{
	pacer__update(&tracer->pacer);
	vec_for_each(tracee, &tracer->family.tracees)
		tracee__publish_stacks(*tracee);
	return tracer->session.profile;
}

bool tracer__follows_every_call(const struct tracer *tracer, uint64_t *block_ns)
{
	*block_ns = TRAPS_PER_FOLLOWED_BLOCK * tracer->session.kernel->control->trap_ns;
	vec_for_each(tracee, &tracer->family.tracees) {
		vec_for_each(heap, &(*tracee)->heaps) {
			/* Those that come after a sampled heap are hidden by it, and idle. */
			if ((*heap)->source->samples_in_target)
				break;
			if ((*heap)->blocks)
				return true;
		}
	}
	return false;
}

bool tracer__is_bursting(const struct tracer *tracer)
{
	return tracer->pacer.bursting;
}

void tracer__renew_stacks(struct tracer *tracer)
{
	tracer__snapshot(tracer);
	renew_stacks(&tracer->family);
}

void tracer__count_omissions(const struct tracer *tracer, uint64_t counts[OMISSION_COUNT])
{
	memset(counts, 0, OMISSION_COUNT * sizeof(*counts));
	discovery__count_omissions(&tracer->family.discovery, counts);
	hashmap_for_each(entry, &tracer->family.by_pid)
		counts[tracee__omission(entry->pointer)]++;
}

void tracer__exempt(struct tracer *tracer, uint64_t cpu_ns)
{
	tracer->pacer.loop_cpu_ns += cpu_ns;
}
