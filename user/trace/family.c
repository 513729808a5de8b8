#include "trace/family.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "trace/probes.h"
#include "util/clock.h"

/* By then most children have called exec, and most threads have exited with their process. */
#define DEFERRAL_NS (10 * NS_PER_MS)
/* One scrub serves all the children that were forked since the last. */
#define SCRUB_SPACING_NS (100 * NS_PER_MS)

int family__init(struct family *family, struct session *session, int epoll_fd, struct error *error)
{
	*family = (struct family){ .session = session, .epoll_fd = epoll_fd };
	discovery__init(&family->discovery, &session->options->selector);
	family->events = process_events__open(error);
	return family->events ? 0 : -1;
}

void family__clear(struct family *family)
{
	process_events__free(family->events);
	discovery__clear(&family->discovery);
	vec_free(&family->tracees);
	vec_free(&family->gone);
	hashmap__clear(&family->by_pid);
	hashmap__clear(&family->forked);
}

static struct tracee *find(const struct family *family, int pid)
{
	return hashmap__pointer(&family->by_pid, (uint64_t)pid);
}

static void enlist(struct family *family, struct tracee *tracee)
{
	vec_push(&family->tracees, tracee);
	hashmap__insert(&family->by_pid, (uint64_t)tracee->process.pid)->pointer = tracee;
}

static void watch(struct family *family, struct tracee *tracee)
{
	struct epoll_event exit = { .events = EPOLLIN | EPOLLONESHOT,
				    .data.fd = tracee->process.pid };

	enlist(family, tracee);
	if (epoll_ctl(family->epoll_fd, EPOLL_CTL_ADD, tracee->process.pidfd, &exit))
		family__note_exit(family, tracee->process.pid);
}

static void end(struct family *family, struct tracee *tracee, uint64_t time_ns)
{
	hashmap__remove(&family->by_pid, (uint64_t)tracee->process.pid);
	hashmap__remove(&family->forked, (uint64_t)tracee->process.pid);
	tracee__end(tracee, time_ns);
}

static void leave_out_child(struct family *family)
{
	if (!family->left_out_children)
		diagnose_children_left_out(about_trace(family->session->profile));
	family->left_out_children = true;
}

/* Breadth first, through the list's own growing end. */
void family__add_descendants(struct family *family)
{
	for (size_t i = 0; i < family->tracees.count; i++) {
		pid_list children = { 0 };
		struct process process;

		if (!family->tracees.items[i]->ended)
			process__list_children(&family->tracees.items[i]->process, &children);
		vec_for_each(child, &children) {
			if (find(family, *child) || *child == getpid())
				continue;
			if (!family->session->options->follow_children)
				leave_out_child(family);
			else if (!process__open(&process, *child))
				watch(family, tracee__attach(family->session, &process));
		}
		vec_free(&children);
	}
}

int family__add(struct family *family, int pid, struct error *error)
{
	struct tracee *tracee = find(family, pid);
	struct process process;
	int err;

	if (!tracee) {
		err = process__check(&process, process__open(&process, pid), error);
		if (err) {
			process__close(&process);
			return err;
		}
		tracee = tracee__attach(family->session, &process);
		watch(family, tracee);
	}
	tracee->is_target = true;
	return 0;
}

/* Returns whether there were any. */
static bool take_newcomers(struct family *family)
{
	struct losses *lost = &family->session->profile->lost;
	size_t before = family->tracees.count;
	struct process process;
	uint64_t born_ns;

	while (discovery__next(&family->discovery, &family->by_pid, &process, &born_ns)) {
		struct tracee *tracee = tracee__attach(family->session, &process);

		tracee->born_ns = born_ns;
		watch(family, tracee);
	}
	lost->missed_processes += family->discovery.missed;
	family->discovery.missed = 0;
	return family->tracees.count > before;
}

void family__add_selected(struct family *family)
{
	discovery__scan(&family->discovery);
	take_newcomers(family);
}

static void defer(struct family *family)
{
	if (!family->deferred_due_ns)
		family->deferred_due_ns =
			MAX(now_ns() + DEFERRAL_NS, family->last_scrub_ns + SCRUB_SPACING_NS);
}

static void plan_rebinding(struct family *family, struct tracee *tracee, uint64_t exit_ns)
{
	tracee->thread_exit_ns = tracee->thread_exit_ns ?: exit_ns;
	defer(family);
}

static void on_fork(struct family *family, struct tracee *parent, const struct process_event *event)
{
	if (tracee__has_breakpoints(parent)) {
		hashmap__insert(&family->forked, (uint64_t)event->child)->value =
			(uint64_t)event->pid;
		defer(family);
	}
	if (find(family, event->child) || family->session->is_host_wide)
		return;
	if (family->session->options->follow_children)
		watch(family, tracee__fork(parent, event->child, event->time_ns));
	else
		leave_out_child(family);
}

/* What was missed can only be made up for by looking again. */
static void on_lost_events(struct family *family, uint64_t count)
{
	family->session->profile->lost.process_events += count;
	hashmap_for_each(entry, &family->by_pid) {
		struct tracee *tracee = entry->pointer;

		tracee__read_maps(tracee);
		plan_rebinding(family, tracee, tracee->since_ns);
	}
	if (family->session->is_host_wide)
		family->may_have_missed = true;
	else
		family__add_descendants(family);
}

/* An exec that went unheard of shows in the name. */
static void look_again(struct family *family)
{
	vec_for_each(tracee, &family->tracees) {
		if (!(*tracee)->ended && tracee__has_new_name(*tracee))
			end(family, *tracee, now_ns());
	}
	discovery__scan(&family->discovery);
	family->may_have_missed = false;
}

/* On a host, each new program is judged afresh. Returns whether the tracee has ended. */
static bool hand_to_discovery(struct family *family, struct tracee *tracee,
			      const struct process_event *event)
{
	bool leaves = event->type == PROCESS_EXECUTED ||
		      (event->type == PROCESS_RENAMED &&
		       selector__judge(family->discovery.selector, event->comm, NULL) == EXCLUDED);

	discovery__on_event(&family->discovery, event, !leaves || event->type == PROCESS_EXECUTED);
	if (leaves) {
		tracee->replaced = true;
		end(family, tracee, event->time_ns);
		/* Its memory and its clock are the next program's now. */
		process__close(&tracee->process);
	}
	return leaves;
}

static void on_event(void *context, const struct process_event *event)
{
	struct family *family = context;
	struct tracee *tracee;

	if (event->type == EVENTS_LOST) {
		on_lost_events(family, event->lost);
		return;
	}
	if (event->type == PROCESS_EXECUTED ||
	    (event->type == THREAD_EXITED && event->tid == event->pid))
		hashmap__remove(&family->forked, (uint64_t)event->pid);
	/* A new process with the PID of one of ours: so that one has ended. */
	tracee = event->type == PROCESS_FORKED ? find(family, event->child) : NULL;
	if (tracee && event->time_ns > tracee->since_ns)
		end(family, tracee, event->time_ns);
	tracee = find(family, event->pid);
	if (!tracee || event->time_ns < tracee->since_ns) {
		if (family->session->is_host_wide)
			discovery__on_event(&family->discovery, event, tracee);
		return;
	}
	if (family->session->is_host_wide && hand_to_discovery(family, tracee, event))
		return;
	family->was_concerned |= event->type != THREAD_EXITED && event->type != PROCESS_RENAMED;
	switch (event->type) {
	case PROCESS_FORKED:
		on_fork(family, tracee, event);
		break;
	case PROCESS_EXECUTED:
		enlist(family, tracee__exec(tracee, event->comm, event->time_ns));
		break;
	case PROCESS_RENAMED:
		tracee__rename(tracee, event->comm);
		break;
	case PROCESS_MAPPED:
		tracee__map(tracee, &event->code, event->time_ns);
		break;
	default:
		if (tracee__relies_on_thread(tracee, event->tid))
			plan_rebinding(family, tracee, event->time_ns);
	}
}

bool family__sync(struct family *family)
{
	family->was_concerned = false;
	family->synced_ns = now_ns();
	process_events__read(family->events, family->synced_ns, on_event, family);
	return family->was_concerned;
}

void family__note_exit(struct family *family, int pid)
{
	vec_push(&family->gone, pid);
}

/* That leaves perf events to close, so it waits while too many do. */
static void rebind(struct family *family, struct tracee *tracee)
{
	if (workers__backlog(family->session->workers) >= SWAMPING_BACKLOG) {
		defer(family);
		return;
	}
	process__find_thread(&tracee->process);
	vec_for_each(probes, &tracee->probes)
		probes__rebind(*probes);
	tracee->thread_exit_ns = 0;
}

static void do_deferred(struct family *family)
{
	struct hashmap parents = { 0 };

	family->deferred_due_ns = 0;
	/* First: a scrub would take the breakpoints out of a process that no link holds them in. */
	vec_for_each(tracee, &family->tracees) {
		if ((*tracee)->thread_exit_ns && !(*tracee)->ended)
			rebind(family, *tracee);
	}
	hashmap_for_each(entry, &family->forked)
		hashmap__insert(&parents, entry->value);
	hashmap_for_each(entry, &parents) {
		struct tracee *parent = find(family, (int)entry->key);

		for (size_t i = 0; parent && i < parent->probes.count; i++)
			probes__scrub_children(parent->probes.items[i]);
	}
	if (parents.count)
		family->last_scrub_ns = now_ns();
	hashmap__clear(&parents);
	hashmap__clear(&family->forked);
}

bool family__advance(struct family *family)
{
	/* Only those that were gone before the sync are sure to have no more events. */
	size_t gone = family->gone.count;
	bool concerned_us = family__sync(family);

	for (; gone > 0; gone--) {
		struct tracee *tracee = find(family, family->gone.items[0]);

		if (tracee && process__has_ended(&tracee->process))
			end(family, tracee, family->synced_ns);
		vec_remove(&family->gone, 0);
	}
	if (family->may_have_missed)
		look_again(family);
	/* One that called exec while being looked at must not get probes under its old name. */
	if (take_newcomers(family))
		family__sync(family);
	readers__advance(family->session->kernel->readers);
	vec_for_each(tracee, &family->tracees)
		tracee__probe(*tracee);
	if (family->deferred_due_ns && family->synced_ns >= family->deferred_due_ns)
		do_deferred(family);
	return concerned_us;
}

void family__end_all(struct family *family)
{
	uint64_t now = now_ns();

	vec_for_each(tracee, &family->tracees) {
		if (!(*tracee)->ended)
			end(family, *tracee, now);
	}
}
