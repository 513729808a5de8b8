#include "trace/probes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "trace/evidence.h"
#include "trace/tracee.h"
#include "util/clock.h"

#define MAX_SLOW_SCRUBS 4
#define STACK_TIME_MEMORY 0.98
/* Beyond this, gctrace was reading a file for the first time, or was not running. */
#define MAX_STACK_TIME_NS (400 * NS_PER_US)

/* Before Linux 7.2, a probed call pushes nothing on the shadow stack, and its return faults. */
static bool would_break_shadow_stack(const struct tracee *tracee)
{
	struct utsname system;

	return (uname(&system) || strverscmp(system.release, "7.2") < 0) &&
	       thread_has_shadow_stack(tracee->process.tid);
}

struct about probes__about(const struct probes *probes)
{
	return about_runtime(probes->session->profile, probes->tracee->process.pid,
			     probes->plan->runtime->name);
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
	probes__locate_code(probes);
	probes__choose_reader(probes);
	return 0;
}

void probes__locate_code(struct probes *probes)
{
	uint64_t bias = probes->instance->process.bias;
	struct address_range code = { probes->set->code.start + bias,
				      probes->set->code.end + bias };

	vec_for_each(copy, &probes->copies) {
		code.start = MIN(code.start, copy->set->code.start + copy->instance->process.bias);
		code.end = MAX(code.end, copy->set->code.end + copy->instance->process.bias);
	}
	WRITE_ONCE(probes->channel->code_start, code.start);
	WRITE_ONCE(probes->channel->code_end, code.end);
}

static struct instance *speaker_for(const struct probes *probes)
{
	return probes->plan && probes->plan->runtime->reader ? probes->instance
							     : probes->tracee->speaker;
}

void probes__choose_reader(struct probes *probes)
{
	const struct instance *speaker = speaker_for(probes);
	struct channel *channel = probes->channel;

	if (!speaker || channel->reader)
		return;
	memcpy(channel->reader_state, speaker->process.reader_state, sizeof(channel->reader_state));
	WRITE_ONCE(channel->reader, speaker->plan->runtime->reader);
}

void probes__close(struct probes *probes)
{
	probes__detach(probes);
	kernel__close_channel(probes->session->kernel, probes->channel);
	vec_free(&probes->copies);
}

static struct link_request request_of_kind(const struct probes *probes, enum link_kind kind)
{
	const struct process *process = &probes->tracee->process;

	return (struct link_request){
		.kind = kind,
		.program = kernel__program(probes->session->kernel, kind),
		.file_fd = elf_file__fd(probes->file),
		.tid = kind == LINK_MULTI ? process->pid : process->tid,
	};
}

struct link_request probes__request(const struct probes *probes)
{
	return request_of_kind(probes, tracee__link_kind(probes->tracee));
}

static void add_point(const struct probes *probes, struct link_request *request,
		      const struct probe *probe, int file_fd)
{
	uint64_t cookie = kernel__cookie(probes->session->kernel, probes->channel, &probe->spec);

	if (!cookie)
		diagnose_too_many_probe_kinds(probes__about(probes), MAX_PROBE_SPECS);
	vec_push(&request->points,
		 (struct link_point){ probe->offset, probe->semaphore, cookie, file_fd });
}

void probes__add_point(const struct probes *probes, struct link_request *request,
		       const struct probe *probe)
{
	add_point(probes, request, probe, 0);
	vec_for_each(copy, &probes->copies) {
		vec_for_each(like, &copy->set->probes) {
			if (like->spec.action == probe->spec.action &&
			    like->spec.id == probe->spec.id)
				add_point(probes, request, like,
					  elf_file__fd(copy->instance->process.file));
		}
	}
}

static size_t count_files(const struct probes *probes)
{
	return 1 + probes->set->elsewhere.count + probes->copies.count;
}

/* Its own for 0, then those that its set names, and then each copy. */
static const struct probe_set *set_in_file(const struct probes *probes, size_t which, int *fd)
{
	const struct probe_copy *copy;

	if (!which--)
		return probes->set;
	if (which < probes->set->elsewhere.count) {
		*fd = elf_file__fd(probes->set->elsewhere.items[which].file);
		return &probes->set->elsewhere.items[which].set;
	}
	copy = &probes->copies.items[which - probes->set->elsewhere.count];
	*fd = elf_file__fd(copy->instance->process.file);
	return copy->set;
}

/* Those of one file. Unless they count, hits are ignored. */
static struct link_request request_all(const struct probes *probes, size_t which,
				       enum link_kind kind, bool count)
{
	struct link_request request = request_of_kind(probes, kind);
	const struct probe_set *set = set_in_file(probes, which, &request.file_fd);

	vec_for_each(probe, &set->probes) {
		add_point(probes, &request, probe, 0);
		if (!count)
			*vec_last(&request.points) =
				(struct link_point){ .offset = probe->offset,
						     .semaphore = probe->semaphore };
	}
	return request;
}

void probes__note_failure(const struct probes *probes, int err)
{
	if (err != -ESRCH)
		diagnose_probes_failed(probes__about(probes), elf_file__path(probes->file), err);
}

/* Those of the files from `first` on. */
static int attach_files(struct probes *probes, size_t first, enum link_kind kind, links *to)
{
	int err = 0;

	for (size_t which = first; !err && which < count_files(probes); which++) {
		struct link_request request =
			request_all(probes, which, kind, to == &probes->attached);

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
	links *tied = counts ? &probes->attached : &probes->keepers;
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

int probes__add_copy(struct probes *probes, struct probe_copy copy)
{
	int err = 0;

	vec_push(&probes->copies, copy);
	probes__locate_code(probes);
	if (probes->attached.count)
		err = attach_files(probes, count_files(probes) - 1,
				   probes->session->kernel->link_kind, &probes->attached);
	if (!err && probes->keepers.count)
		err = attach_files(probes, count_files(probes) - 1, LINK_PERF, &probes->keepers);
	if (err)
		probes__note_failure(probes, err);
	return err;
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
	links__close_later(&probes->keepers, probes->session->workers);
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
	/*
	 * Perf events are slow to close, and can do without: the child's first hit takes each one
	 * out.
	 */
	if (!probes->attached.count ||
	    (tracee__link_kind(probes->tracee) == LINK_PERF &&
	     workers__backlog(probes->session->workers) > MAX_SLOW_SCRUBS))
		return;
	for (size_t which = 0; which < count_files(probes); which++) {
		struct link_request request =
			request_all(probes, which, tracee__link_kind(probes->tracee), false);

		request.file_fd = fcntl(request.file_fd, F_DUPFD_CLOEXEC, 0);
		workers__run(probes->session->workers, scrub,
			     xmemdup(&request, sizeof(request), sizeof(request)));
	}
}

/* With no thread to hold them, they go as soon as anyone closes a link to the same place. */
static bool has_lost_breakpoint(const struct probes *probes)
{
	vec_for_each(probe, &probes->set->probes) {
		uint32_t in_file, in_memory;
		uint64_t address;

		if (elf_file__address_of(probes->file, probe->offset, &address) &&
		    elf_file__read(probes->file, address, &in_file, sizeof(in_file)) ==
			    sizeof(in_file) &&
		    process__read(&probes->tracee->process,
				  address + probes->instance->process.bias, &in_memory,
				  sizeof(in_memory)) &&
		    in_memory == in_file)
			return true;
	}
	return false;
}

void probes__rehome(struct probes *probes)
{
	struct process *process = &probes->tracee->process;
	bool has_stopped;
	int err;

	if (!probes->attached.count || process__has_live_thread(process, probes->tid) ||
	    !process__find_thread(process))
		return;
	has_stopped = counts_by_perf(probes) || has_lost_breakpoint(probes);
	err = tie_to_live_thread(probes);
	if (err)
		probes__note_failure(probes, err);
	if (!has_stopped && !(err && process__find_thread(process)))
		return;
	if (!probes->attached.count) {
		evidence__mark_blind(probes, diagnose_probes_not_moved);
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
		diagnose_unexpected_layout(instance__about(speaker_for(probes)),
					   speaker_for(probes)->plan->facts.version);
	probes->tracee->probe_ns += cost;
	return cost;
}

double probes__sample_rate(const struct probes *probes)
{
	return governor__sample_rate(&probes->session->governor, probes->stack_ns);
}

uint32_t probes__resolve_stack(struct probes *probes, const struct sample_event *sample)
{
	const uint8_t *bytes = (const uint8_t *)(sample + 1);
	struct instance *speaker = speaker_for(probes);
	uint64_t began_ns = now_ns();
	struct named_stack *named;
	uint32_t stack;
	struct snapshot snapshot = {
		.time_ns = sample->header.time_ns,
		.registers = (const uint64_t *)sample->registers,
		.notes = sample->note_pages ? (const void *)bytes : NULL,
		.jit = { &probes->tracee->process, probes->tracee->since_ns,
			 probes->tracee->born_ns, sample->header.time_ns },
		.language = speaker ? &speaker->plan->runtime->language : NULL,
		.context = speaker ? &speaker->process : NULL,
		.probe_id = sample->probe_id,
		.tags = (const uint64_t *)sample->tags,
		.is_own_block = speaker && speaker == probes->instance &&
				sample->header.type == EVENT_ALLOC_SAMPLE,
		.is_pause = sample->header.type == EVENT_PAUSE_SAMPLE,
		.block_size = sample->size,
		.in_wrapper = probes->plan && probes->plan->facts.is_wrapper,
	};

	bytes += sample->note_pages * SNAPSHOT_PAGE;
	for (size_t i = 0; i < ARRAY_SIZE(snapshot.memory); i++) {
		snapshot.memory[i] =
			(struct memory_copy){ sample->stacks[i].address,
					      sample->stacks[i].pages * SNAPSHOT_PAGE, bytes };
		bytes += snapshot.memory[i].size;
	}
	named = stack_resolver__resolve(probes->session->resolver, &probes->tracee->space,
					&snapshot);
	stack = named_stack__add(named, probes->session->profile);
	named_stack__free(named);
	probes->stack_ns =
		probes->stack_ns * STACK_TIME_MEMORY +
		(double)MIN(now_ns() - began_ns, MAX_STACK_TIME_NS) * (1 - STACK_TIME_MEMORY);
	return stack;
}
