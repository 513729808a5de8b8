#include "trace/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "target/misread.h"
#include "trace/tracee.h"
#include "util/clock.h"

/* Closing a uprobe_multi link blocks long after it is off, so some may wait at no cost. */
#define MAX_MULTI_BACKLOG 24
/* Perf events are slow to close, and a child can do without: its first hit takes each one out. */
#define MAX_SLOW_SCRUBS 4

/* Before Linux 7.2, a probed call pushes nothing on the shadow stack, and its return faults. */
static bool would_break_shadow_stack(const struct tracee *tracee)
{
	struct utsname system;

	return (uname(&system) || strverscmp(system.release, "7.2") < 0) &&
	       thread_has_shadow_stack(tracee->process.tid);
}

struct about instance__about(const struct instance *instance)
{
	return about_runtime(instance->tracee->session->profile, instance->tracee->process.pid,
			     instance->plan->runtime->name);
}

struct about probes__about(const struct probes *probes)
{
	return instance__about(probes->instance);
}

int probes__open(struct probes *probes, struct instance *instance, const struct probe_set *set)
{
	struct tracee *tracee = instance->tracee;

	if (set->probes.count && would_break_shadow_stack(tracee)) {
		diagnose_shadow_stack(tracee__about(tracee));
		return -EPERM;
	}
	*probes = (struct probes){
		.session = tracee->session,
		.tracee = tracee,
		.instance = instance,
		.file = instance->process.file,
		.plan = instance->plan,
		.set = set,
		.channel = kernel__open_channel(tracee->session->kernel, probes),
	};
	if (!probes->channel) {
		diagnose_too_many_heaps(probes__about(probes), MAX_CHANNELS);
		return -ENOSPC;
	}
	vec_push(&probes->files, (struct probed_file){ probes->file, set, instance });
	probes__locate_code(probes);
	probes__choose_reader(probes);
	return 0;
}

static void close_links_of_file(struct probes *probes, links *all, const struct elf_file *file)
{
	links closing = { 0 };

	for (size_t i = all->count; i--;) {
		if (all->items[i].file_fd != elf_file__fd(file))
			continue;
		vec_push(&closing, all->items[i]);
		vec_remove(all, i);
	}
	links__close_later(&closing, probes->session->workers);
}

void probes__use_set(struct probes *probes, const struct probe_set *set)
{
	for (size_t i = probes->files.count; i--;) {
		if (probes->files.items[i].instance)
			continue;
		close_links_of_file(probes, &probes->attached, probes->files.items[i].file);
		close_links_of_file(probes, &probes->idle_links, probes->files.items[i].file);
		vec_remove(&probes->files, i);
	}
	probes->set = probes->files.items[0].set = set;
	vec_for_each(foreign, &set->elsewhere)
		vec_push(&probes->files,
			 (struct probed_file){ foreign->file, &foreign->set, NULL });
}

void probes__locate_code(struct probes *probes)
{
	struct address_range code = { UINT64_MAX, 0 };

	vec_for_each(probed, &probes->files) {
		if (!probed->instance)
			continue;
		code.start =
			MIN(code.start, probed->set->code.start + probed->instance->process.bias);
		code.end = MAX(code.end, probed->set->code.end + probed->instance->process.bias);
	}
	WRITE_ONCE(probes->channel->code_start, code.start);
	WRITE_ONCE(probes->channel->code_end, code.end);
}

struct instance *probes__language(const struct probes *probes)
{
	return probes->plan && probes->plan->runtime->reader ? probes->instance
							     : probes->tracee->language;
}

void probes__choose_reader(struct probes *probes)
{
	const struct instance *language = probes__language(probes);
	struct channel *channel = probes->channel;

	if (!language || channel->reader)
		return;
	memcpy(&channel->reader_state, language->process.reader_state,
	       sizeof(channel->reader_state));
	WRITE_ONCE(channel->reader, (uint64_t)language->reader);
}

void probes__close(struct probes *probes)
{
	probes__detach(probes);
	kernel__close_channel(probes->session->kernel, probes->channel);
	vec_free(&probes->files);
}

enum link_kind probes__link_kind(const struct probes *probes)
{
	const struct process *process = &probes->tracee->process;

	/* A uprobe_multi link can only name a process by its first thread. */
	return process->tid == process->pid ? probes->session->kernel->link_kind : LINK_PERF;
}

bool probes__are_congested(const struct probes *probes)
{
	enum link_kind kind = probes__link_kind(probes);

	return workers__backlog(probes->session->workers) >
		       (kind == LINK_MULTI ? MAX_MULTI_BACKLOG : 0) ||
	       !readers__can_serve(probes->session->kernel->readers,
				   (unsigned int)probes->channel->reader, (enum dispatcher)kind);
}

struct link_request probes__request(const struct probes *probes, const struct probed_file *probed,
				    enum link_kind kind)
{
	const struct process *process = &probes->tracee->process;

	return (struct link_request){
		.kind = kind,
		.program = kernel__program(probes->session->kernel, kind),
		.file_fd = elf_file__fd(probed->file),
		.tid = kind == LINK_MULTI ? process->pid : process->tid,
	};
}

void probes__add_point(const struct probes *probes, const struct probed_file *probed,
		       const struct probe *probe, struct link_request *request)
{
	uint64_t cookie = kernel__cookie(probes->session->kernel, probes->channel, &probe->spec);

	if (!cookie)
		diagnose_too_many_probe_kinds(probes__about(probes), MAX_PROBE_SPECS);
	vec_push(&request->points,
		 (struct link_point){ probe->offset, probe->semaphore, cookie,
				      is_misread_at(probed->file, probe->offset) });
}

/* Unless they count, hits are ignored. */
static struct link_request request_all(const struct probes *probes,
				       const struct probed_file *probed, enum link_kind kind,
				       bool count)
{
	struct link_request request = probes__request(probes, probed, kind);

	vec_for_each(probe, &probed->set->probes) {
		probes__add_point(probes, probed, probe, &request);
		if (!count)
			vec_last(&request.points)->cookie = 0;
	}
	return request;
}

void probes__note_failure(const struct probes *probes, int err)
{
	if (err != -ESRCH)
		diagnose_probes_failed(probes__about(probes), elf_file__path(probes->file), err);
}

void probes__mark_blind(struct probes *probes,
			void (*diagnose)(struct about, bool of_pauses, const char *path))
{
	struct tracee *tracee = probes->tracee;
	bool of_pauses = probes->set == &probes->plan->pauses;

	if (probes->is_blind)
		return;
	probes->is_blind = true;
	tracee->profile->has_unseen_pauses |= of_pauses;
	probes->instance->has_failed = tracee->has_results = true;
	diagnose(probes__about(probes), of_pauses, elf_file__path(probes->file));
}

/* Those of the files from `first` on. */
static int attach_files(struct probes *probes, size_t first, enum link_kind kind, links *to)
{
	int err = 0;

	for (size_t which = first; !err && which < probes->files.count; which++) {
		struct link_request request = request_all(probes, &probes->files.items[which], kind,
							  to == &probes->attached);

		err = links__attach(to, &request);
		vec_free(&request.points);
	}
	return err;
}

static bool counts_by_perf(const struct probes *probes)
{
	return probes->session->kernel->link_kind == LINK_PERF;
}

/*
 * The kernel puts breakpoints only in the memory of the thread that a link names, and a thread that
 * has exited has none. A uprobe_multi link can name only the first thread. Once that is gone the
 * link goes on counting, and perf events on another thread keep its breakpoints in place.
 */
static int tie_to_live_thread(struct probes *probes)
{
	const struct process *process = &probes->tracee->process;
	bool counts = counts_by_perf(probes);
	links *tied = counts ? &probes->attached : &probes->idle_links;
	links stale = { 0 };
	int err = 0;

	for_live_thread(tid, process) {
		/* Until then, the old events would count beside the new. */
		if (counts && tied->count)
			process__await_thread_exit(process, probes->tid);
		vec_for_each(link, tied)
			vec_push(&stale, *link);
		tied->count = 0;
		probes->tid = tid;
		err = counts || tid != process->pid ? attach_files(probes, 0, LINK_PERF, tied) : 0;
	}
	/* Last, since closing takes out the breakpoints that no other link holds. */
	links__close_later(&stale, probes->session->workers);
	return err;
}

void probes__add_copy(struct probes *probes, struct instance *copy, const struct probe_set *set)
{
	size_t last = probes->files.count;
	int err = 0;

	vec_push(&probes->files, (struct probed_file){ copy->process.file, set, copy });
	probes__locate_code(probes);
	if (probes->attached.count)
		err = attach_files(probes, last, probes->session->kernel->link_kind,
				   &probes->attached);
	if (!err && probes->idle_links.count)
		err = attach_files(probes, last, LINK_PERF, &probes->idle_links);
	if (err)
		probes__note_failure(probes, err);
	copy->has_failed |= err != 0;
}

int probes__attach(struct probes *probes)
{
	int err =
		counts_by_perf(probes) ? 0 : attach_files(probes, 0, LINK_MULTI, &probes->attached);

	err = err ?: tie_to_live_thread(probes);
	if (err == -ESRCH && process__find_thread(&probes->tracee->process))
		diagnose_no_lasting_thread(probes__about(probes));
	if (err) {
		probes__note_failure(probes, err);
		probes__detach(probes);
		return err;
	}
	WRITE_ONCE(probes->channel->window, 0);
	WRITE_ONCE(probes->channel->gate, GATE_OPEN);
	return 0;
}

void probes__detach(struct probes *probes)
{
	size_t hottest = READ_ONCE(probes->channel->last_entry);

	WRITE_ONCE(probes->channel->gate, GATE_SHUT);
	/* Perf events come off one by one, so start with the one that is most likely to hurt. */
	if (hottest < probes->attached.count) {
		struct link first = probes->attached.items[0];

		probes->attached.items[0] = probes->attached.items[hottest];
		probes->attached.items[hottest] = first;
	}
	links__close_later(&probes->attached, probes->session->workers);
	links__close_later(&probes->idle_links, probes->session->workers);
}

/* Whenever a probe is closed, the kernel checks each process that has its breakpoint. */
static void scrub(void *argument)
{
	struct link_request *request = argument;
	links attached = { 0 };

	links__attach(&attached, request);
	close(request->file_fd);
	vec_free(&request->points);
	free(request);
	links__close(&attached);
}

void probes__scrub_children(struct probes *probes)
{
	if (!probes->attached.count ||
	    (probes__link_kind(probes) == LINK_PERF &&
	     workers__backlog(probes->session->workers) > MAX_SLOW_SCRUBS))
		return;
	vec_for_each(probed, &probes->files) {
		struct link_request request =
			request_all(probes, probed, probes__link_kind(probes), false);

		request.file_fd = fcntl(request.file_fd, F_DUPFD_CLOEXEC, 0);
		workers__run(probes->session->workers, scrub,
			     xmemdup(&request, sizeof(request), sizeof(request)));
	}
}

/* Where it was loaded, even if its code has been moved since. */
static bool find_bias(const struct probes *probes, const struct probed_file *probed, uint64_t *bias)
{
	if (probed->instance) {
		*bias = probed->instance->process.bias;
		return true;
	}
	vec_for_each(mapping, &probes->tracee->space.mappings) {
		if (mapping->file == probed->file && mapping__bias(mapping, bias))
			return true;
	}
	return false;
}

uint64_t probes__address_of(const struct probes *probes, const struct probed_file *probed,
			    uint64_t offset)
{
	uint64_t in_file, bias;

	if (!offset || !elf_file__address_of(probed->file, offset, &in_file) ||
	    !find_bias(probes, probed, &bias))
		return 0;
	return in_file + bias;
}

void probes__read_code(const struct probes *probes, const struct probed_file *probed,
		       uint64_t offset, size_t size, struct probe_place *place)
{
	uint64_t address = probes__address_of(probes, probed, offset), in_file;

	place->size = 0;
	if (!address || !elf_file__address_of(probed->file, offset, &in_file))
		return;
	size = elf_file__read(probed->file, in_file, place->in_file, MIN(size, CODE_SAMPLE_SIZE));
	if (process__read(&probes->tracee->process, address, place->in_memory, size))
		place->size = size;
}

enum breakpoint_state probes__breakpoint_at(const struct probes *probes, const struct probe *probe)
{
	struct probe_place place;

	probes__read_code(probes, probes->files.items, probe->offset, MAX_BREAKPOINT_SIZE, &place);
	if (!place.size)
		return BREAKPOINT_UNKNOWN;
	return memcmp(place.in_file, place.in_memory, place.size) ? BREAKPOINT_SET
								  : BREAKPOINT_ABSENT;
}

void probes__rebind(struct probes *probes)
{
	struct process *process = &probes->tracee->process;
	bool has_stopped;
	int err;

	if (!probes->attached.count || process__has_live_thread(process, probes->tid) ||
	    !process__find_thread(process))
		return;
	has_stopped = counts_by_perf(probes);
	/* With no thread to hold them, they go once anyone closes a link to the same place. */
	vec_for_each(probe, &probes->set->probes)
		has_stopped =
			has_stopped || probes__breakpoint_at(probes, probe) == BREAKPOINT_ABSENT;
	err = tie_to_live_thread(probes);
	if (err)
		probes__note_failure(probes, err);
	if (!has_stopped && !(err && process__find_thread(process)))
		return;
	if (!probes->attached.count) {
		probes__mark_blind(probes, diagnose_probes_not_moved);
		return;
	}
	probes->missed_ns += now_ns() - probes->tracee->thread_exit_ns;
	diagnose_probes_moved(tracee__about(probes->tracee));
}

double probes__collect(struct probes *probes)
{
	const struct kernel *kernel = probes->session->kernel;
	struct losses *lost = &probes->session->profile->lost;
	double stepped = (double)probes__take(probes, stepped_traps);
	double traps = (double)probes__take(probes, traps);
	double cost = (traps - stepped) * (double)kernel->control->trap_ns +
		      stepped * (double)kernel->control->stepped_trap_ns;

	lost->pauses += probes__take(probes, lost_pauses);
	lost->frees += probes__take(probes, lost_frees);
	lost->samples += probes__take(probes, lost_samples);
	lost->impossible_requests += probes__take(probes, impossible);
	if (probes__take(probes, nonsense))
		diagnose_unexpected_layout(instance__about(probes__language(probes)),
					   probes__language(probes)->plan->facts.version);
	probes->tracee->probe_ns += cost;
	return cost;
}

double probes__sample_rate(const struct probes *probes)
{
	return governor__sample_rate(&probes->session->governor, probes->stack_ns);
}
