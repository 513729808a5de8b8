#include "trace/tracee.h"

#include <errno.h>
#include <math.h>

#include "profile/interval.h"
#include "trace/collector.h"
#include "trace/evidence.h"
#include "trace/faults.h"
#include "trace/heap.h"
#include "trace/locate.h"
#include "util/clock.h"

/* A PID is not used again sooner than this, so only older news of a fork needs checking. */
#define PID_REUSE_NS (100 * NS_PER_MS)
/* A process of the host that used less, and showed nothing, gets no entry. */
/* It doubles, since each try at a file system that has stalled may leave a parser behind. */
#define FIRST_RETRY_NS (2 * NS_PER_S)
/* Files that are mapped this close together are searched together, since one may wrap another. */
#define LOADED_TOGETHER_NS (100 * NS_PER_MS)
#define MAX_RETRIES 20
#define NOTABLE_CPU_NS (10 * NS_PER_MS)

static struct tracee *tracee__new(struct session *session, const struct process *process,
				  const char *comm, uint64_t since_ns)
{
	struct tracee *tracee = xcalloc(1, sizeof(*tracee));

	tracee->session = session;
	tracee->process = *process;
	tracee->since_ns = since_ns;
	tracee->updated_ns = tracee->active_ns = now_ns();
	tracee->profile = profile__add_process(session->profile, process->pid, comm, since_ns);
	tracee->has_new_code = true;
	return tracee;
}

struct tracee *tracee__attach(struct session *session, const struct process *process)
{
	/* First, so that an exec after the name is read is still news. */
	uint64_t since_ns = now_ns();
	char comm[COMM_SIZE];
	struct tracee *tracee;

	process__read_comm(process, comm);
	tracee = tracee__new(session, process, comm, since_ns);
	for_live_thread(tid, &tracee->process)
		locate_process(session->profile, tracee->profile, &tracee->process);
	tracee__read_maps(tracee);
	tracee->cpu_clock_ns = process__cpu_ns(process);
	tracee->reaped_cpu_ns = process__reaped_cpu_ns(process);
	return tracee;
}

struct tracee *tracee__fork(const struct tracee *parent, int pid, uint64_t time_ns)
{
	struct session *session = parent->session;
	struct process process;
	struct tracee *child;

	/* One that is gone is kept all the same, for the sake of its own children. */
	if (!process__open(&process, pid) && now_ns() - time_ns > PID_REUSE_NS &&
	    process__started_after(&process, time_ns))
		process__close(&process);
	child = tracee__new(session, &process,
			    profile__text(session->profile, parent->profile->comm), time_ns);
	child->born_ns = time_ns;
	child->profile->where = parent->profile->where;
	address_space__copy(&child->space, &parent->space);
	child->unsettled_files = parent->unsettled_files;
	child->new_code_ns = time_ns;
	child->retry_ns = parent->retry_ns;
	child->retries = parent->retries;
	return child;
}

struct tracee *tracee__exec(struct tracee *before, const char *comm, uint64_t time_ns)
{
	struct tracee *after = tracee__new(before->session, &before->process, comm, time_ns);

	after->born_ns = after->new_code_ns = time_ns;
	after->profile->where = before->profile->where;
	after->is_target = before->is_target;
	after->counted_late = before->counted_late;
	after->cpu_clock_ns = before->cpu_clock_ns;
	after->reaped_cpu_ns = before->reaped_cpu_ns;
	after->process.tid = after->process.pid;
	before->process.pidfd = before->process.root_fd = -1;
	before->replaced = true;
	tracee__end(before, time_ns);
	return after;
}

void tracee__rename(struct tracee *tracee, const char *comm)
{
	uint32_t name = profile__label(tracee->session->profile, comm);

	/* Some servers set their title for each job, and the part that the kernel keeps stays. */
	if (name == tracee->profile->comm)
		return;
	profile__cut(tracee->session->profile, tracee->profile, now_ns(), CUT_RENAME);
	tracee->profile->comm = name;
}

void tracee__end(struct tracee *tracee, uint64_t time_ns)
{
	if (!tracee->replaced)
		evidence__check_code(tracee, true);
	if (tracee->replaced && tracee->stacks)
		stack_queue__note_exec(tracee->stacks);
	tracee->ended = true;
	tracee->profile->end_ns = time_ns;
	/* First, since they cost the most. The duty stays, as part of the heap's evidence. */
	vec_for_each(heap, &tracee->heaps)
		(*heap)->source->turn_off(&(*heap)->probes);
	vec_for_each(collector, &tracee->collectors)
		probes__detach(&(*collector)->probes);
	if (tracee->faults)
		faults__stop(tracee->faults);
}

bool tracee__is_probed(const struct tracee *tracee)
{
	return tracee->probes.count || tracee->faults;
}

bool tracee__has_breakpoints(const struct tracee *tracee)
{
	vec_for_each(probes, &tracee->probes) {
		if ((*probes)->attached.count)
			return true;
	}
	return false;
}

bool tracee__has_new_name(const struct tracee *tracee)
{
	struct profile *profile = tracee->session->profile;
	char comm[COMM_SIZE];

	process__read_comm(&tracee->process, comm);
	return profile__label(profile, comm) != tracee->profile->comm;
}

enum omission tracee__omission(const struct tracee *tracee)
{
	enum omission omission = tracee__is_probed(tracee) ? NOT_OMITTED : OMITTED_NO_RUNTIME;

	if (tracee->has_forbidden_code)
		return OMITTED_FORBIDDEN;
	/* A runtime whose file or reader is still on its way runs unseen. */
	if (tracee->has_new_code || tracee->read_until_ns != UINT64_MAX)
		return OMITTED_WAITING;
	vec_for_each(heap, &tracee->heaps) {
		if ((*heap)->duty.now == DUTY_OFF)
			return OMITTED_PROBES_FAILED;
		if (!tracee->collectors.count && (*heap)->totals.estimated &&
		    isnan((*heap)->totals.bytes))
			omission = OMITTED_TOO_FEW_BURSTS;
	}
	vec_for_each(instance, &tracee->instances) {
		if ((*instance)->has_failed)
			return OMITTED_PROBES_FAILED;
		if ((*instance)->plan->facts.problem[0])
			omission = OMITTED_IN_PART;
	}
	return omission;
}

static bool is_worth_keeping(const struct tracee *tracee)
{
	/* Between a fork and its exec, a process is not worth an entry that says nothing. */
	if (tracee->replaced)
		return tracee->has_results;
	/* Nor are a host's sleepers. */
	if (tracee->session->is_host_wide)
		return tracee->has_results || tracee->collectors.count ||
		       (tracee__is_probed(tracee) && tracee->profile->cpu_ns >= NOTABLE_CPU_NS);
	return tracee->is_target || tracee__is_probed(tracee);
}

static void retire(struct tracee *tracee)
{
	struct profile *profile = tracee->session->profile;
	bool missed = tracee->born_ns && tracee->has_new_code && !tracee->replaced &&
		      !tracee__is_probed(tracee);

	if (missed) {
		profile->lost.missed_processes++;
		/* Whoever takes the intervals has seen that count, and it must not fall. */
		profile->lost.late_processes -= tracee->counted_late && !profile->on_interval;
	}
	profile__cut(profile, tracee->profile, now_ns(), CUT_EXIT);
	if (!profile->on_interval && is_worth_keeping(tracee))
		profile__retire_process(profile, tracee->profile);
	else
		profile__drop_process(profile, tracee->profile);
	if (profile->on_interval)
		diagnostics__fold(profile, tracee->process.pid);
}

void tracee__free(struct tracee *tracee)
{
	retire(tracee);
	stack_queue__free(tracee->stacks);
	vec_for_each(instance, &tracee->instances)
		instance__free(*instance);
	faults__free(tracee->faults);
	free(tracee->evidence);
	vec_free(&tracee->probes);
	vec_free(&tracee->heaps);
	vec_free(&tracee->collectors);
	vec_free(&tracee->instances);
	vec_for_each(file, &tracee->awaited)
		elf_file__put(*file);
	vec_free(&tracee->awaited);
	address_space__clear(&tracee->space);
	process__close(&tracee->process);
	free(tracee);
}

static void note_unread(struct tracee *tracee, const char *path, int err)
{
	if (error_may_pass(err) && !tracee->retry_ns && tracee->retries < MAX_RETRIES)
		tracee->retry_ns = now_ns() + (FIRST_RETRY_NS << tracee->retries++);
	if (err == -EACCES)
		tracee->has_forbidden_code = true;
	else if (err == -EMFILE)
		diagnose_too_many_open_files(tracee__about(tracee));
	else if (err == -EDQUOT)
		diagnose_user_files_over_limit(tracee__about(tracee));
	else if (err && err != -ENOEXEC && err != -ENOENT)
		diagnose_file_unread(tracee__about(tracee), path, err);
}

void tracee__map(struct tracee *tracee, const struct mapped_code *code, uint64_t time_ns)
{
	struct session *session = tracee->session;
	struct mapping mapping = {
		.start = code->start,
		.end = code->end,
		.offset = code->offset,
		.since_ns = time_ns,
		.file = process__open_code(&tracee->process, session->files, code),
	};

	if (!mapping.file)
		note_unread(tracee, code->path, -errno);
	if (!tracee->has_new_code && !tracee->unsettled_files)
		tracee->new_code_ns = time_ns;
	/* One that has settled since it was opened may have failed. */
	tracee->unsettled_files += mapping.file && (!elf_file__is_settled(mapping.file) ||
						    elf_file__error(mapping.file));
	if (!address_space__add(&tracee->space, &mapping))
		diagnose_too_many_mappings(tracee__about(tracee));
	tracee->has_new_code |= code->inode != 0;
	if (mapping.file)
		elf_file__put(mapping.file);
}

static bool has_failed(void *tracee, const struct elf_file *file)
{
	int err = elf_file__error(file);

	note_unread(tracee, elf_file__path(file), err);
	return err;
}

static void map_if_unread(void *context, const struct mapped_code *code)
{
	struct tracee *tracee = context;
	const struct mapping *known = address_space__find(&tracee->space, code->start, UINT64_MAX);

	if (code->inode && known && !known->file)
		tracee__map(tracee, code, known->since_ns);
}

bool tracee__settle_files(struct tracee *tracee)
{
	size_t unsettled = 0;

	if (tracee->retry_ns && now_ns() > tracee->retry_ns && !tracee->ended) {
		tracee->retry_ns = 0;
		process__for_each_code(&tracee->process, map_if_unread, tracee);
	}
	tracee->read_until_ns = UINT64_MAX;
	if (!tracee->unsettled_files)
		return true;
	vec_for_each(mapping, &tracee->space.mappings) {
		if (!mapping->file || elf_file__is_settled(mapping->file))
			continue;
		unsettled++;
		if (!elf_file__has_stalled(mapping->file))
			tracee->read_until_ns = MIN(tracee->read_until_ns, mapping->since_ns);
	}
	address_space__drop_files(&tracee->space, has_failed, tracee);
	tracee->has_new_code |= unsettled != tracee->unsettled_files;
	tracee->unsettled_files = unsettled;
	/* A process that never stops loading libraries must get its probes too. */
	return tracee->read_until_ns > tracee->new_code_ns + LOADED_TOGETHER_NS;
}

static void map_if_unknown(void *context, const struct mapped_code *code)
{
	struct tracee *tracee = context;
	const struct mapping *known = address_space__find(&tracee->space, code->start, UINT64_MAX);

	if (!known || known->start != code->start || known->end != code->end)
		tracee__map(tracee, code, known ? now_ns() : 0);
}

void tracee__read_maps(struct tracee *tracee)
{
	if (tracee->process.pidfd >= 0)
		process__for_each_code(&tracee->process, map_if_unknown, tracee);
}

bool tracee__relies_on_thread(const struct tracee *tracee, int tid)
{
	vec_for_each(probes, &tracee->probes) {
		if ((*probes)->tid == tid)
			return true;
	}
	return tracee->process.tid == tid;
}
