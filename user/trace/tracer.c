#include "trace/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "kernel/calibrate.h"
#include "trace/compaction.h"
#include "trace/heap.h"
#include "trace/pacer.h"
#include "trace/rings.h"
#include "trace/samples.h"
#include "util/clock.h"

/* To start, besides one for each CPU. Each file that a target maps takes another. */
#define MIN_DESCRIPTORS 48
#define MAX_DRAIN_GAP_NS (100 * NS_PER_MS)
/* After a wakeup for other people's processes, their events wait for this long. */
#define BATCH_NS (20 * NS_PER_MS)
#define SHORT_BATCH_NS NS_PER_MS
#define MAX_DELIVERY_NS (4 * NS_PER_MS)
/* Naming a window's samples mostly takes well under a millisecond. */
#define MAX_SETTLING_NS (10 * NS_PER_MS)
/* A process that has stalled is waited for once, and no longer than this. */
#define CATCH_UP_PATIENCE_NS (2 * NS_PER_S)
#define SAMPLE_RING_SIZE (16 << 20)
/* A fixed interval cannot back off while a busy machine keeps the loop off the CPU. */
#define LARGE_SAMPLE_RING_SIZE (64 << 20)
#define MAX_WAKEUPS 64
#define TRAPS_PER_FOLLOWED_BLOCK 3

struct tracer {
	struct session session;
	struct targets targets;
	struct rings rings;
	struct pacer pacer;
	int epoll_fd;
	VEC(struct pollfd) fds;
	uint64_t batching_until_ns;
	uint64_t starting_until_ns; /* one of ours is starting up, so every wakeup counts */
	uint64_t settling_until_ns; /* the next window waits for the last one to be weighed */
	uint64_t drained_ns;
	struct step_time woken; /* by each clock */
	struct step_time longest_step;
	bool has_backlog;
};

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

/* Samples wait in it, and a target's stack holds its secrets. */
static void keep_memory_out_of_core_dumps(void)
{
	int fd = open("/proc/self/coredump_filter", O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	(void)!write(fd, "0", 1);
	close(fd);
}

static int open_kernel(struct session *session, struct error *error)
{
	const struct trace_options *options = session->options;

	session->kernel =
		kernel__load(options->force_links ? options->link_kind : LINK_MULTI,
			     options->interval ? LARGE_SAMPLE_RING_SIZE : SAMPLE_RING_SIZE, error);
	if (!session->kernel)
		return -EPERM;
	session->kernel->control->max_request = machine_memory();
	session->kernel->control->page_size = (uint64_t)getpagesize();
	return calibrate(session->kernel, session->workers, !options->force_links, error)
		       ?: kernel__handle_probes(session->kernel, error);
}

static void plan_probes(void *customs, struct elf_file *file)
{
	plan_for_file(file, customs);
}

/* The loop is woken for each file that settles. */
static void open_files(struct tracer *tracer)
{
	struct session *session = &tracer->session;
	struct epoll_event settled = { .events = EPOLLIN | EPOLLET };
	int fd;

	session->files = elf_cache__new();
	fd = elf_cache__read_in_background(session->files, plan_probes,
					   (void *)&session->options->customs);
	epoll_ctl(tracer->epoll_fd, EPOLL_CTL_ADD, fd, &settled);
}

struct tracer *tracer__new(const struct trace_options *options, struct error *error)
{
	struct tracer *tracer = xcalloc(1, sizeof(*tracer));
	struct session *session = &tracer->session;
	struct profile_limits limits = tracing_limits;
	int err;

	session->options = options;
	session->workers = workers__new();
	session->is_host_wide = selector__is_set(&options->selector);
	if (options->on_interval)
		limits.recent_pauses = limits.longest_pauses = 0;
	session->profile = profile__new_with(&limits);
	session->profile->has_intervals = !options->on_interval;
	session->profile->on_interval = options->on_interval;
	session->profile->context = options->context;
	governor__init(&session->governor, options->budget, session->is_host_wide);
	tracer->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	keep_memory_out_of_core_dumps();
	open_files(tracer);
	err = allow_all_descriptors(error) ?: open_kernel(session, error);
	if (!err)
		epoll_ctl(tracer->epoll_fd, EPOLL_CTL_ADD, readers__fd(session->kernel->readers),
			  &(struct epoll_event){ .events = EPOLLIN });
	if (!err && !(session->symbolizer = symbolizer__new(error)))
		err = -EAGAIN;
	if (!err && options->faults)
		err = kernel__follow_faults(session->kernel, error);
	err = err ?: targets__init(&tracer->targets, session, tracer->epoll_fd, error);
	err = err ?: rings__open(&tracer->rings, &tracer->targets, error);
	pacer__init(&tracer->pacer, &tracer->targets);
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
	if (tracer->targets.tracees.count)
		tracer__stop(tracer);
	workers__free(session->workers);
	pacer__clear(&tracer->pacer);
	rings__close(&tracer->rings);
	targets__clear(&tracer->targets);
	kernel__free(session->kernel);
	symbolizer__free(session->symbolizer);
	elf_cache__free(session->files);
	profile__free(session->profile);
	close(tracer->epoll_fd);
	vec_free(&tracer->fds);
	free(tracer);
}

int tracer__add(struct tracer *tracer, int pid, struct error *error)
{
	return targets__add(&tracer->targets, pid, error);
}

static void await_files(struct tracer *tracer)
{
	/* The search for copied code may ask for more of them. */
	for (int round = 0; round < 2; round++) {
		elf_cache__await(tracer->session.files);
		vec_for_each(tracee, &tracer->targets.tracees)
			tracee__prepare(*tracee);
	}
	readers__await(tracer->session.kernel->readers);
}

void tracer__start(struct tracer *tracer)
{
	struct profile *profile = tracer->session.profile;

	if (tracer->session.is_host_wide)
		targets__add_selected(&tracer->targets);
	else
		targets__add_descendants(&tracer->targets);
	/* It takes up to some tenths of a second, which must not count as time that was traced. */
	await_files(tracer);
	tracer->drained_ns = profile->start_ns = now_ns();
	profile->start_unix_ns = clock_ns(CLOCK_REALTIME);
	vec_for_each(tracee, &tracer->targets.tracees) {
		(*tracee)->profile->start_ns = (*tracee)->updated_ns = profile->start_ns;
		(*tracee)->cpu_clock_ns = process__cpu_ns(&(*tracee)->process);
	}
	targets__advance(&tracer->targets);
	/* A library that was loaded meanwhile must not make it seem that there is nothing. */
	if (!tracer->session.has_probed) {
		await_files(tracer);
		vec_for_each(tracee, &tracer->targets.tracees)
			tracee__probe(*tracee);
	}
	pacer__update(&tracer->pacer);
}

bool tracer__has_probed(const struct tracer *tracer)
{
	return tracer->session.has_probed;
}

bool tracer__is_running(const struct tracer *tracer, int pid)
{
	return hashmap__find(&tracer->targets.by_pid, (uint64_t)pid);
}

size_t tracer__running(const struct tracer *tracer)
{
	return tracer->targets.by_pid.count;
}

bool tracer__has_live_process(const struct tracer *tracer)
{
	vec_for_each(tracee, &tracer->targets.tracees) {
		if (!(*tracee)->ended && !process__has_ended(&(*tracee)->process))
			return true;
	}
	return false;
}

bool tracer__left_out_children(const struct tracer *tracer)
{
	return tracer->targets.left_out_children;
}

static uint64_t next_task_ns(const struct tracer *tracer)
{
	const struct targets *targets = &tracer->targets;
	uint64_t due = MAX(pacer__due_ns(&tracer->pacer), tracer->settling_until_ns);

	if (tracer->has_backlog || targets->gone.count)
		return 0;
	due = MIN(due, tracer->drained_ns + MAX_DRAIN_GAP_NS);
	/* Newcomers are taken in batches. */
	due = MIN(due, MAX(discovery__due_ns(&targets->discovery), targets->synced_ns + BATCH_NS));
	return MIN(due, targets->deferred_due_ns ?: UINT64_MAX);
}

/* Those of process events come after these. */
enum {
	FD_EPOLL,
	FD_CALLER,
	FD_SYMBOLIZER,
	OWN_FDS,
};

struct wakeup {
	bool by_processes;
	bool by_caller;
	bool by_stacks_alone;
};

static void end_step(struct tracer *tracer, uint64_t now)
{
	struct step_time *longest = &tracer->longest_step, *woken = &tracer->woken;
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (woken->wall_ns)
		*longest = (struct step_time){ MAX(longest->wall_ns, now - woken->wall_ns),
					       MAX(longest->cpu_ns, cpu_ns - woken->cpu_ns) };
	woken->cpu_ns = cpu_ns;
}

static struct wakeup wait_for_work(struct tracer *tracer, uint64_t deadline_ns, int fd)
{
	const int own_fds[OWN_FDS] = { tracer->epoll_fd, fd,
				       symbolizer__fd(tracer->session.symbolizer) };
	struct epoll_event ready[MAX_WAKEUPS];
	uint64_t now = now_ns();
	bool is_batching = now < tracer->batching_until_ns;
	uint64_t until = MIN(MIN(deadline_ns, next_task_ns(tracer)),
			     is_batching ? tracer->batching_until_ns : UINT64_MAX);
	struct timespec timeout = to_timespec(until > now ? until - now : 0);
	size_t count;
	const struct pollfd *process_fds = process_events__fds(tracer->targets.events, &count);
	const struct pollfd *fds;
	int woken;

	tracer->fds.count = 0;
	for (size_t i = 0; i < OWN_FDS; i++)
		vec_push(&tracer->fds, (struct pollfd){ .fd = own_fds[i], .events = POLLIN });
	for (size_t i = 0; !is_batching && i < count; i++)
		vec_push(&tracer->fds, process_fds[i]);
	fds = tracer->fds.items;
	end_step(tracer, now);
	woken = ppoll(tracer->fds.items, tracer->fds.count, &timeout, NULL);
	tracer->woken.wall_ns = now_ns();
	if (fds[FD_EPOLL].revents) {
		for (int i = epoll_wait(tracer->epoll_fd, ready, MAX_WAKEUPS, 0); i-- > 0;) {
			if (ready[i].data.fd)
				targets__note_exit(&tracer->targets, ready[i].data.fd);
		}
	}
	if (fds[FD_SYMBOLIZER].revents) {
		symbolizer__acknowledge(tracer->session.symbolizer, tracer->session.profile);
		tracer->settling_until_ns = 0;
	}
	return (struct wakeup){
		.by_processes = woken > !!fds[FD_EPOLL].revents + !!fds[FD_CALLER].revents +
						!!fds[FD_SYMBOLIZER].revents,
		.by_caller = fds[FD_CALLER].revents,
		.by_stacks_alone =
			woken == 1 && fds[FD_SYMBOLIZER].revents && tracer->woken.wall_ns < until,
	};
}

/* The processes take turns, and what is left after a while waits for the next step. */
static void deliver_samples(struct tracer *tracer)
{
	uint64_t began_ns = now_ns();
	bool has_more;

	do {
		has_more = false;
		vec_for_each(tracee, &tracer->targets.tracees)
			has_more |= samples__deliver(*tracee, began_ns);
	} while (has_more && now_ns() < began_ns + MAX_DELIVERY_NS);
	tracer->has_backlog |= has_more;
}

static void retire_drained(struct tracer *tracer)
{
	struct targets *targets = &tracer->targets;
	uint64_t long_ago_ns = tracer->drained_ns - MIN(tracer->drained_ns, NS_PER_S);
	size_t kept = 0;

	vec_for_each(each, &targets->tracees) {
		struct tracee *tracee = *each;

		tracee->drained &= !tracer->rings.is_behind &&
				   samples__oldest_ns(tracee) == UINT64_MAX &&
				   !pacer__has_window_on(&tracer->pacer, tracee);
		if (tracee->drained) {
			pacer__retire(&tracer->pacer, tracee);
			tracee__free(tracee);
		} else {
			address_space__prune(&tracee->space, long_ago_ns);
			targets->tracees.items[kept++] = tracee;
		}
	}
	targets->tracees.count = kept;
}

/* A window or a process that was done before the rings were read has no more events to come. */
static void drain(struct tracer *tracer)
{
	struct heap *burst = pacer__window_is_done(&tracer->pacer) ? tracer->pacer.bursting : NULL;

	tracer->drained_ns = now_ns();
	vec_for_each(tracee, &tracer->targets.tracees)
		(*tracee)->drained = (*tracee)->ended;
	tracer->has_backlog = !rings__drain(&tracer->rings);
	if (burst && !tracer->rings.is_behind)
		pacer__end_window(&tracer->pacer);
	deliver_samples(tracer);
	if (burst && burst->window)
		tracer->settling_until_ns = now_ns() + MAX_SETTLING_NS;
	symbolizer__flush(tracer->session.symbolizer);
	retire_drained(tracer);
}

/*
 * Each exec on the host is half a dozen events, and waking for each would cost more than all
 * else.
 */
static void batch_process_events(struct tracer *tracer, bool woken_by_processes, bool concerned_us)
{
	const struct session *session = &tracer->session;
	uint64_t now = now_ns();

	/* A host's newcomers wait anyway. */
	if (session->is_host_wide) {
		if (woken_by_processes || concerned_us)
			tracer->batching_until_ns = now + 2 * BATCH_NS;
		return;
	}
	/* With the budget spent, haste only pays where a newcomer may have pauses to time. */
	if (concerned_us && !governor__admits(&session->governor))
		tracer->batching_until_ns =
			now + (session->has_met_collector ? SHORT_BATCH_NS : BATCH_NS);
	else if (concerned_us)
		tracer->starting_until_ns = now + BATCH_NS;
	else if (woken_by_processes && now > tracer->starting_until_ns)
		tracer->batching_until_ns = now + BATCH_NS;
}

static void note_time(struct tracer *tracer)
{
	struct profile *profile = tracer->session.profile;

	profile->duration_ns = now_ns() - profile->start_ns;
}

bool tracer__step(struct tracer *tracer, uint64_t deadline_ns, int fd)
{
	struct wakeup wakeup = wait_for_work(tracer, deadline_ns, fd);
	struct pacer *pacer = &tracer->pacer;

	/* Draining on those would hand over each sample by itself. */
	if (wakeup.by_stacks_alone) {
		deliver_samples(tracer);
	} else {
		batch_process_events(tracer, wakeup.by_processes,
				     targets__advance(&tracer->targets));
		if (pacer__is_alarmed(pacer) || now_ns() >= pacer__due_ns(pacer))
			pacer__update(pacer);
		drain(tracer);
	}
	if (pacer__is_alarmed(pacer))
		pacer__update(pacer);
	if (now_ns() >= tracer->settling_until_ns)
		pacer__start_window(pacer);
	note_time(tracer);
	return wakeup.by_caller;
}

/* Whether a process's oldest sample that is not yet in the profile was read within that span. */
static bool is_naming(const struct tracer *tracer, uint64_t from_ns, uint64_t to_ns)
{
	vec_for_each(tracee, &tracer->targets.tracees) {
		uint64_t oldest_ns = samples__oldest_ns(*tracee);

		if (oldest_ns >= from_ns && oldest_ns <= to_ns)
			return true;
	}
	return false;
}

void tracer__catch_up(struct tracer *tracer)
{
	uint64_t asked_ns = now_ns(), read_ns;

	while (tracer->rings.is_behind && now_ns() < asked_ns + CATCH_UP_PATIENCE_NS)
		tracer__step(tracer, UINT64_MAX, -1);
	read_ns = now_ns();
	while (is_naming(tracer, now_ns() - MIN(now_ns(), CATCH_UP_PATIENCE_NS), read_ns))
		tracer__step(tracer, UINT64_MAX, -1);
}

struct step_time tracer__longest_step(const struct tracer *tracer)
{
	return tracer->longest_step;
}

void tracer__suspend(struct tracer *tracer)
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
	struct symbolizer *symbolizer = tracer->session.symbolizer;
	struct pollfd stacks = { .fd = symbolizer__fd(symbolizer), .events = POLLIN };

	targets__sync(&tracer->targets);
	while (tracer->pacer.bursting && !pacer__window_is_done(&tracer->pacer))
		usleep(100);
	targets__end_all(&tracer->targets);
	note_time(tracer);
	while (tracer->targets.tracees.count) {
		drain(tracer);
		/* Reading the rings may have turned up newcomers. */
		targets__end_all(&tracer->targets);
		if (!tracer->has_backlog && is_naming(tracer, 0, now_ns()))
			poll(&stacks, 1, MAX_DRAIN_GAP_NS / NS_PER_MS);
		symbolizer__acknowledge(symbolizer, tracer->session.profile);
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
	vec_for_each(tracee, &tracer->targets.tracees)
		tracee__publish_stacks(*tracee);
	return tracer->session.profile;
}

bool tracer__follows_every_call(const struct tracer *tracer, uint64_t *block_ns)
{
	*block_ns = TRAPS_PER_FOLLOWED_BLOCK * tracer->session.kernel->control->trap_ns;
	vec_for_each(tracee, &tracer->targets.tracees) {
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
	vec_for_each(tracee, &tracer->targets.tracees) {
		vec_for_each(heap, &(*tracee)->heaps) {
			if ((*heap)->window)
				return true;
		}
	}
	return false;
}

void tracer__compact_stacks(struct tracer *tracer)
{
	tracer__snapshot(tracer);
	compact_stacks(&tracer->targets);
}

void tracer__count_omissions(const struct tracer *tracer, uint64_t counts[OMISSION_COUNT])
{
	memset(counts, 0, OMISSION_COUNT * sizeof(*counts));
	discovery__count_omissions(&tracer->targets.discovery, counts);
	hashmap_for_each(entry, &tracer->targets.by_pid)
		counts[tracee__omission(entry->pointer)]++;
}

void tracer__exempt(struct tracer *tracer, uint64_t cpu_ns)
{
	tracer->pacer.loop_cpu_ns += cpu_ns;
}
