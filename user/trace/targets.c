#include "trace/targets.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "trace/probes.h"
#include "util/clock.h"

/* By then most children have called exec, and most threads have exited with their process. */
#define DEFERRAL_NS (10 * NS_PER_MS)
/* One scrub serves all the children that were forked since the last. */
#define SCRUB_SPACING_NS (100 * NS_PER_MS)

int targets__init(struct targets *targets, struct session *session, int epoll_fd,
		  struct error *error)
{
	*targets = (struct targets){ .session = session, .epoll_fd = epoll_fd };
	discovery__init(&targets->discovery, &session->options->selector);
	targets->events = process_events__open(error);
	return targets->events ? 0 : -1;
}

void targets__clear(struct targets *targets)
{
	process_events__free(targets->events);
	discovery__clear(&targets->discovery);
	vec_free(&targets->tracees);
	vec_free(&targets->gone);
	hashmap__clear(&targets->by_pid);
	hashmap__clear(&targets->forked);
}

static struct tracee *find(const struct targets *targets, int pid)
{
	return hashmap__pointer(&targets->by_pid, (uint64_t)pid);
}

static void enlist(struct targets *targets, struct tracee *tracee)
{
	vec_push(&targets->tracees, tracee);
	hashmap__insert(&targets->by_pid, (uint64_t)tracee->process.pid)->pointer = tracee;
}

static void watch(struct targets *targets, struct tracee *tracee)
{
	struct epoll_event exit = { .events = EPOLLIN | EPOLLONESHOT,
				    .data.fd = tracee->process.pid };

	enlist(targets, tracee);
	if (epoll_ctl(targets->epoll_fd, EPOLL_CTL_ADD, tracee->process.pidfd, &exit))
		targets__note_exit(targets, tracee->process.pid);
}

static void end(struct targets *targets, struct tracee *tracee, uint64_t time_ns)
{
	hashmap__remove(&targets->by_pid, (uint64_t)tracee->process.pid);
	hashmap__remove(&targets->forked, (uint64_t)tracee->process.pid);
	tracee__end(tracee, time_ns);
}

static void leave_out_child(struct targets *targets)
{
	if (!targets->left_out_children)
		diagnose_children_left_out(about_trace(targets->session->profile));
	targets->left_out_children = true;
}

/* Breadth first, through the list's own growing end. */
void targets__add_descendants(struct targets *targets)
{
	for (size_t i = 0; i < targets->tracees.count; i++) {
		pid_list children = { 0 };
		struct process process;

		if (!targets->tracees.items[i]->ended)
			process__list_children(&targets->tracees.items[i]->process, &children);
		vec_for_each(child, &children) {
			if (find(targets, *child) || *child == getpid())
				continue;
			if (!targets->session->options->follow_children)
				leave_out_child(targets);
			else if (!process__open(&process, *child))
				watch(targets, tracee__attach(targets->session, &process));
		}
		vec_free(&children);
	}
}

int targets__add(struct targets *targets, int pid, struct error *error)
{
	struct tracee *tracee = find(targets, pid);
	struct process process;
	int err;

	if (!tracee) {
		err = process__check(&process, process__open(&process, pid), error);
		if (err) {
			process__close(&process);
			return err;
		}
		tracee = tracee__attach(targets->session, &process);
		watch(targets, tracee);
	}
	tracee->is_target = true;
	return 0;
}

/* Returns whether there were any. */
static bool take_newcomers(struct targets *targets)
{
	struct losses *lost = &targets->session->profile->lost;
	size_t before = targets->tracees.count;
	struct process process;
	uint64_t born_ns;

	while (discovery__next(&targets->discovery, &targets->by_pid, &process, &born_ns)) {
		struct tracee *tracee = tracee__attach(targets->session, &process);

		tracee->born_ns = born_ns;
		watch(targets, tracee);
	}
	lost->missed_processes += targets->discovery.missed;
	targets->discovery.missed = 0;
	return targets->tracees.count > before;
}

void targets__add_selected(struct targets *targets)
{
	discovery__scan(&targets->discovery);
	take_newcomers(targets);
}

static void defer(struct targets *targets)
{
	if (!targets->deferred_due_ns)
		targets->deferred_due_ns =
			MAX(now_ns() + DEFERRAL_NS, targets->last_scrub_ns + SCRUB_SPACING_NS);
}

static void plan_rebinding(struct targets *targets, struct tracee *tracee, uint64_t exit_ns)
{
	tracee->thread_exit_ns = tracee->thread_exit_ns ?: exit_ns;
	defer(targets);
}

static void on_fork(struct targets *targets, struct tracee *parent,
		    const struct process_event *event)
{
	if (tracee__has_breakpoints(parent)) {
		hashmap__insert(&targets->forked, (uint64_t)event->child)->value =
			(uint64_t)event->pid;
		defer(targets);
	}
	if (find(targets, event->child) || targets->session->is_host_wide)
		return;
	if (targets->session->options->follow_children)
		watch(targets, tracee__fork(parent, event->child, event->time_ns));
	else
		leave_out_child(targets);
}

/* What was missed can only be made up for by looking again. */
static void on_lost_events(struct targets *targets, uint64_t count)
{
	targets->session->profile->lost.process_events += count;
	hashmap_for_each(entry, &targets->by_pid) {
		struct tracee *tracee = entry->pointer;

		tracee__read_maps(tracee);
		plan_rebinding(targets, tracee, tracee->since_ns);
	}
	if (targets->session->is_host_wide)
		targets->may_have_missed = true;
	else
		targets__add_descendants(targets);
}

/* An exec that went unheard of shows in the name. */
static void look_again(struct targets *targets)
{
	vec_for_each(tracee, &targets->tracees) {
		if (!(*tracee)->ended && tracee__has_new_name(*tracee))
			end(targets, *tracee, now_ns());
	}
	discovery__scan(&targets->discovery);
	targets->may_have_missed = false;
}

/* In a host-wide trace, each new program is judged afresh. Returns whether the tracee has ended. */
static bool hand_to_discovery(struct targets *targets, struct tracee *tracee,
			      const struct process_event *event)
{
	bool leaves = event->type == PROCESS_EXECUTED ||
		      (event->type == PROCESS_RENAMED &&
		       selector__judge(targets->discovery.selector, event->comm, NULL) == EXCLUDED);

	discovery__on_event(&targets->discovery, event, !leaves || event->type == PROCESS_EXECUTED);
	if (leaves) {
		tracee->replaced = true;
		end(targets, tracee, event->time_ns);
		/* Its memory and its clock are the next program's now. */
		process__close(&tracee->process);
	}
	return leaves;
}

static void on_event(void *context, const struct process_event *event)
{
	struct targets *targets = context;
	struct tracee *tracee;

	if (event->type == EVENTS_LOST) {
		on_lost_events(targets, event->lost);
		return;
	}
	if (event->type == PROCESS_EXECUTED ||
	    (event->type == THREAD_EXITED && event->tid == event->pid))
		hashmap__remove(&targets->forked, (uint64_t)event->pid);
	/* A new process with the PID of one of ours: so that one has ended. */
	tracee = event->type == PROCESS_FORKED ? find(targets, event->child) : NULL;
	if (tracee && event->time_ns > tracee->since_ns)
		end(targets, tracee, event->time_ns);
	tracee = find(targets, event->pid);
	if (!tracee || event->time_ns < tracee->since_ns) {
		if (targets->session->is_host_wide)
			discovery__on_event(&targets->discovery, event, tracee);
		return;
	}
	if (targets->session->is_host_wide && hand_to_discovery(targets, tracee, event))
		return;
	targets->was_concerned |= event->type != THREAD_EXITED && event->type != PROCESS_RENAMED;
	switch (event->type) {
	case PROCESS_FORKED:
		on_fork(targets, tracee, event);
		break;
	case PROCESS_EXECUTED:
		enlist(targets, tracee__exec(tracee, event->comm, event->time_ns));
		break;
	case PROCESS_RENAMED:
		tracee__rename(tracee, event->comm);
		break;
	case PROCESS_MAPPED:
		tracee__map(tracee, &event->code, event->time_ns);
		break;
	default:
		if (tracee__relies_on_thread(tracee, event->tid))
			plan_rebinding(targets, tracee, event->time_ns);
	}
}

bool targets__sync(struct targets *targets)
{
	targets->was_concerned = false;
	targets->synced_ns = now_ns();
	process_events__read(targets->events, targets->synced_ns, on_event, targets);
	return targets->was_concerned;
}

void targets__note_exit(struct targets *targets, int pid)
{
	vec_push(&targets->gone, pid);
}

/* That leaves perf events to close, so it waits while too many do. */
static void rebind(struct targets *targets, struct tracee *tracee)
{
	if (workers__backlog(targets->session->workers) >= SWAMPING_BACKLOG) {
		defer(targets);
		return;
	}
	process__find_thread(&tracee->process);
	vec_for_each(probes, &tracee->probes)
		probes__rebind(*probes);
	tracee->thread_exit_ns = 0;
}

static void do_deferred(struct targets *targets)
{
	struct hashmap parents = { 0 };

	targets->deferred_due_ns = 0;
	/* First: a scrub would take the breakpoints out of a process that no link holds them in. */
	vec_for_each(tracee, &targets->tracees) {
		if ((*tracee)->thread_exit_ns && !(*tracee)->ended)
			rebind(targets, *tracee);
	}
	hashmap_for_each(entry, &targets->forked)
		hashmap__insert(&parents, entry->value);
	hashmap_for_each(entry, &parents) {
		struct tracee *parent = find(targets, (int)entry->key);

		for (size_t i = 0; parent && i < parent->probes.count; i++)
			probes__scrub_children(parent->probes.items[i]);
	}
	if (parents.count)
		targets->last_scrub_ns = now_ns();
	hashmap__clear(&parents);
	hashmap__clear(&targets->forked);
}

bool targets__advance(struct targets *targets)
{
	/* Only those that were gone before the sync are sure to have no more events. */
	size_t gone = targets->gone.count;
	bool concerned_us = targets__sync(targets);

	for (; gone > 0; gone--) {
		struct tracee *tracee = find(targets, targets->gone.items[0]);

		if (tracee && process__has_ended(&tracee->process))
			end(targets, tracee, targets->synced_ns);
		vec_remove(&targets->gone, 0);
	}
	if (targets->may_have_missed)
		look_again(targets);
	/* One that called exec while being looked at must not get probes under its old name. */
	if (take_newcomers(targets))
		targets__sync(targets);
	readers__advance(targets->session->kernel->readers);
	vec_for_each(tracee, &targets->tracees)
		tracee__probe(*tracee);
	if (targets->deferred_due_ns && targets->synced_ns >= targets->deferred_due_ns)
		do_deferred(targets);
	return concerned_us;
}

void targets__end_all(struct targets *targets)
{
	uint64_t now = now_ns();

	vec_for_each(tracee, &targets->tracees) {
		if (!(*tracee)->ended)
			end(targets, *tracee, now);
	}
}
