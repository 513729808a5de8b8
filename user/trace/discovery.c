#include "trace/discovery.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "kernel/worker_process.h"
#include "sandbox/sandbox.h"
#include "target/proc.h"
#include "util/clock.h"
#include "util/text.h"

#define GRACE_NS (40 * NS_PER_MS)
/* Taking a process on and off costs about a millisecond, if it has a collector. */
#define ADMISSIONS_PER_S 20.0
#define MAX_ADMISSIONS 1000.0
#define EXPRESS_GAP_NS (5 * NS_PER_S)
#define EXPRESS_BURST 8

void discovery__init(struct discovery *discovery, const struct selector *selector)
{
	*discovery = (struct discovery){ .selector = selector,
					 .admissions = MAX_ADMISSIONS,
					 .refilled_ns = now_ns() };
}

void discovery__clear(struct discovery *discovery)
{
	vec_free(&discovery->all.queue);
	vec_free(&discovery->express.queue);
	hashmap__clear(&discovery->waiting);
	hashmap__clear(&discovery->expected);
	hashmap__clear(&discovery->omitted);
}

static bool has(const struct hashmap *map, int pid)
{
	return hashmap__find(map, (uint64_t)pid);
}

static void enqueue(struct discovery *discovery, int pid, uint64_t born_ns)
{
	hashmap__remove(&discovery->omitted, (uint64_t)pid);
	if (has(&discovery->waiting, pid) || pid == getpid())
		return;
	hashmap__insert(&discovery->waiting, (uint64_t)pid)->value = born_ns;
	vec_push(&discovery->all.queue, (struct newcomer){ pid, born_ns });
}

static void offer_express(struct discovery *discovery, const struct process_event *event)
{
	const struct hashmap_entry *entry =
		hashmap__find(&discovery->waiting, (uint64_t)event->pid);
	uint32_t name = text_checksum(0, event->comm);
	uint64_t *busy_until_ns = &discovery->name_busy_until_ns[hash_u64(name) % NAME_CLASSES];

	if (!entry || *busy_until_ns > event->time_ns + EXPRESS_BURST * EXPRESS_GAP_NS)
		return;
	*busy_until_ns = MAX(*busy_until_ns, event->time_ns) + EXPRESS_GAP_NS;
	vec_push(&discovery->express.queue, (struct newcomer){ event->pid, entry->value });
}

static void expect(struct discovery *discovery, int pid, bool seems_selected)
{
	if (seems_selected && has(&discovery->waiting, pid))
		hashmap__insert(&discovery->expected, (uint64_t)pid);
	else
		hashmap__remove(&discovery->expected, (uint64_t)pid);
}

static void dequeue(struct discovery *discovery, int pid, bool has_ended)
{
	discovery->missed += has_ended && has(&discovery->expected, pid);
	hashmap__remove(&discovery->waiting, (uint64_t)pid);
	hashmap__remove(&discovery->expected, (uint64_t)pid);
}

void discovery__scan(struct discovery *discovery)
{
	pid_list pids = { 0 };

	list_processes(&pids);
	hashmap__clear(&discovery->omitted);
	vec_for_each(pid, &pids)
		enqueue(discovery, *pid, 0);
	vec_free(&pids);
}

/* What we or the broker start takes its name next, and may be gone when we hear of that. */
static bool is_ours(const struct process_event *event)
{
	if (event->type == PROCESS_RENAMED &&
	    (!strcmp(event->comm, WORKER_PROCESS_NAME) || !strcmp(event->comm, PARSER_NAME)))
		return true;
	return event->pid == getpid() || (event->type != PROCESS_MAPPED &&
					  event->type != THREAD_EXITED && sandbox_owns(event->pid));
}

void discovery__on_event(struct discovery *discovery, const struct process_event *event,
			 bool is_traced)
{
	const struct selector *selector = discovery->selector;
	bool seems_selected = is_traced || has(&discovery->expected, event->pid);

	/* Processes outside our PID namespace have the number 0, and may have children inside. */
	if ((event->type == PROCESS_FORKED ? event->child : event->pid) <= 0)
		return;
	if (is_ours(event))
		return;
	if (event->type == PROCESS_FORKED) {
		dequeue(discovery, event->child, true);
		enqueue(discovery, event->child, event->time_ns);
		expect(discovery, event->child, seems_selected);
	} else if (event->type == PROCESS_EXECUTED ||
		   (event->type == PROCESS_RENAMED && !is_traced)) {
		enqueue(discovery, event->pid, event->time_ns);
		offer_express(discovery, event);
		expect(discovery, event->pid,
		       selector__judge(selector, event->comm, NULL) == SELECTED &&
			       (seems_selected || !selector__needs_placement(selector)));
	} else if (event->type == THREAD_EXITED && event->tid == event->pid) {
		hashmap__remove(&discovery->omitted, (uint64_t)event->pid);
	}
}

/* These two return UINT64_MAX if nobody waits. */
static uint64_t grace_ends_ns(const struct newcomers *line)
{
	return line->next < line->queue.count ? line->queue.items[line->next].born_ns + GRACE_NS
					      : UINT64_MAX;
}

static uint64_t turn_comes_ns(const struct discovery *discovery)
{
	double lacking = fmax(1 - discovery->admissions, 0);

	return MAX(grace_ends_ns(&discovery->all),
		   discovery->refilled_ns + (uint64_t)ceil(lacking / ADMISSIONS_PER_S * NS_PER_S));
}

uint64_t discovery__due_ns(const struct discovery *discovery)
{
	return MIN(turn_comes_ns(discovery), grace_ends_ns(&discovery->express));
}

static bool omit(struct discovery *discovery, struct process *process, enum omission why)
{
	if (why)
		hashmap__insert(&discovery->omitted, (uint64_t)process->pid)->value = why;
	process__close(process);
	return false;
}

static enum selection judge(const struct selector *selector, const struct process *process)
{
	struct placement placement;
	char comm[COMM_SIZE];
	enum selection selection;

	process__read_comm(process, comm);
	if (!strcmp(comm, WORKER_PROCESS_NAME) &&
	    thread_status_number(process->tid, "PPid:") == getpid())
		return NOT_SELECTED;
	if (sandbox_owns(process->pid))
		return NOT_SELECTED;
	selection = selector__judge(selector, comm, NULL);
	if (selection != SELECTED ||
	    (!selector__needs_placement(selector) && !selector->patterns[EXCLUDING].count))
		return selection;
	placement__read(&placement, process->tid);
	return selector__judge(selector, comm, &placement);
}

static bool admit(struct discovery *discovery, int pid, struct process *process)
{
	int err = process__open(process, pid);
	enum selection selection;
	struct error ignored;

	/* A kernel thread has no memory either, and is not expected. */
	dequeue(discovery, pid, err == -ESRCH);
	if (err)
		return omit(discovery, process,
			    err == -ESRCH ? NOT_OMITTED : OMITTED_PROBES_FAILED);
	selection = judge(discovery->selector, process);
	if (selection != SELECTED)
		return omit(discovery, process,
			    selection == EXCLUDED ? OMITTED_EXCLUDED : NOT_OMITTED);
	err = process__check(process, 0, &ignored);
	if (!err)
		return true;
	return omit(discovery, process,
		    process__has_ended(process) ? NOT_OMITTED
		    : err == -ENOTSUP		? OMITTED_32_BIT
						: OMITTED_FORBIDDEN);
}

static void drop_served(struct newcomers *line)
{
	if (!line->next || line->next * 2 < line->queue.count)
		return;
	line->queue.count -= line->next;
	memmove(line->queue.items, line->queue.items + line->next,
		line->queue.count * sizeof(*line->queue.items));
	line->next = 0;
}

bool discovery__next(struct discovery *discovery, const struct hashmap *known,
		     struct process *process, uint64_t *born_ns)
{
	uint64_t now = now_ns();

	discovery->admissions =
		fmin(discovery->admissions +
			     (double)(now - discovery->refilled_ns) / NS_PER_S * ADMISSIONS_PER_S,
		     MAX_ADMISSIONS);
	discovery->refilled_ns = now;
	drop_served(&discovery->all);
	drop_served(&discovery->express);
	while (discovery__due_ns(discovery) <= now) {
		struct newcomers *line = grace_ends_ns(&discovery->express) <= now
						 ? &discovery->express
						 : &discovery->all;
		struct newcomer newcomer = line->queue.items[line->next++];
		const struct hashmap_entry *entry =
			hashmap__find(&discovery->waiting, (uint64_t)newcomer.pid);

		/* It was in both lines, or its PID has gone to another. */
		if (!entry || entry->value != newcomer.born_ns)
			continue;
		if (has(known, newcomer.pid)) {
			dequeue(discovery, newcomer.pid, false);
		} else if (admit(discovery, newcomer.pid, process)) {
			discovery->admissions -= newcomer.born_ns != 0;
			*born_ns = newcomer.born_ns;
			return true;
		}
	}
	return false;
}

void discovery__count_omissions(const struct discovery *discovery, uint64_t counts[OMISSION_COUNT])
{
	counts[OMITTED_WAITING] += discovery->expected.count;
	hashmap_for_each(entry, &discovery->omitted)
		counts[entry->value]++;
}
