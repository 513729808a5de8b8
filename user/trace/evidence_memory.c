/* Whether a tracee's memory grew by more than its traced heaps can explain. */
#include <bpf/bpf.h>
#include <math.h>
#include <unistd.h>

#include "gctrace/footprint.h"
#include "profile/live_verdict.h"
#include "trace/evidence.h"
#include "trace/heap.h"
#include "trace/tracee.h"
#include "util/clock.h"

/* The RSS is read anyway, and the details only once it has moved by this much. */
#define NOTABLE_CHANGE (256 << 10)
/* Past this many blind spots, processes share one note. */
#define MAX_NAMED_PROCESSES 8

static void await_exit(const struct tracee *tracee)
{
	bpf_map_update_elem(tracee->session->kernel->final_footprints_fd, &tracee->process.pid,
			    &(struct final_footprint){ 0 }, BPF_ANY);
}

static bool read_final_footprint(const struct tracee *tracee, struct footprint *footprint)
{
	int fd = tracee->session->kernel->final_footprints_fd;
	struct final_footprint final;
	double page = getpagesize();

	if (bpf_map_lookup_and_delete_elem(fd, &tracee->process.pid, &final) || !final.mapped)
		return false;
	*footprint = tracee->evidence->memory.last;
	footprint->anonymous = fmax((double) final.anonymous, 0) * page;
	footprint->shared = fmax((double) final.shared, 0) * page;
	footprint->main_stack = (double) final.main_stack * page;
	footprint->threads = (double) final.most_threads;
	footprint->mapped = (double) final.mapped * page;
	return true;
}

static bool has_moved(const struct tracee *tracee)
{
	const time_series *points = &tracee->profile->rss;
	struct evidence *evidence = tracee->evidence;

	if (!points->count || fabs(vec_last(points)->bytes - evidence->rss) < NOTABLE_CHANGE)
		return false;
	evidence->rss = vec_last(points)->bytes;
	return true;
}

static void add_reading(struct tracee *tracee)
{
	struct footprint footprint;
	bool is_known = tracee->ended && read_final_footprint(tracee, &footprint);

	if (process__has_ended(&tracee->process)
		    ? is_known
		    : process__read_footprint(&tracee->process, &footprint))
		memory_history__add(&tracee->evidence->memory, now_ns(), &footprint);
}

void evidence__measure_memory(struct tracee *tracee)
{
	if (tracee->ended || !tracee->heaps.count)
		return;
	if (!tracee->evidence->memory.step_ns) {
		await_exit(tracee);
		add_reading(tracee);
	} else if (has_moved(tracee) || (tracee->session->options->live && tracee->work_ns > 0)) {
		add_reading(tracee);
	}
}

/* Several heaps may add up to one entry of the profile. */
static bool is_first_of_entry(const struct heap *heap)
{
	vec_for_each(other, &heap->probes.tracee->heaps) {
		if ((*other)->profile == heap->profile)
			return *other == heap;
	}
	return true;
}

static struct known_needs needs_of(const struct tracee *tracee)
{
	struct known_needs needs = { .has_collector = tracee->collectors.count,
				     .has_collected = tracee->profile->stopped_ns ||
						      tracee->session->options->skip_pauses };

	vec_for_each(heap, &tracee->heaps) {
		const struct heap_profile *entry = (*heap)->profile;
		bool is_collected = (*heap)->probes.plan->runtime->kind == RUNTIME_COLLECTOR;

		if (!is_first_of_entry(*heap))
			continue;
		*(is_collected ? &needs.collected_heap : &needs.allocated) +=
			entry->estimated && entry->bytes_high > entry->bytes ? entry->bytes_high
									     : entry->bytes;
		needs.blocks += is_collected ? 0 : entry->objects;
		needs.has_collector |= is_collected;
	}
	needs.has_collected &= needs.has_collector;
	/* What the dynamic linker writes for a library is less than its code. */
	vec_for_each(mapping, &tracee->space.mappings) {
		if (!mapping->file || mapping->since_ns)
			needs.code += (double)(mapping->end - mapping->start);
	}
	vec_for_each(mapping, &tracee->space.generated)
		needs.code += (double)(mapping->end - mapping->start);
	return needs;
}

static const char *unseen_by_malloc(const struct tracee *tracee)
{
	vec_for_each(instance, &tracee->instances) {
		if ((*instance)->plan->runtime->unseen_by_malloc)
			return (*instance)->plan->runtime->unseen_by_malloc;
	}
	return NULL;
}

static uint64_t time_traced(const struct process_profile *process)
{
	return (process->end_ns ?: now_ns()) - process->start_ns;
}

/* Returns whether there is no room for a note of its own. */
static bool note_among_others(const struct tracee *tracee)
{
	if (tracee->session->profile->lost.blind_spots < MAX_NAMED_PROCESSES)
		return false;
	diagnose_growth_in_others(tracee__about(tracee));
	return true;
}

static void note_unexplained_growth(struct tracee *tracee)
{
	struct known_needs needs = needs_of(tracee);
	const struct memory_history *memory = &tracee->evidence->memory;
	double growth = unexplained_growth(memory, &needs);
	struct session *session = tracee->session;

	if (!growth)
		return;
	tracee->evidence->told_of_growth = tracee->has_results = true;
	if (!note_among_others(tracee))
		diagnose_growth_unexplained(
			tracee__about(tracee),
			profile__text(session->profile, tracee->profile->comm), growth,
			time_traced(tracee->profile), needs.allocated + needs.collected_heap,
			unseen_by_malloc(tracee),
			memory->largest.mapped - memory->first.mapped < growth / 2);
}

void evidence__describe_memory(const struct tracee *tracee, struct live_facts *facts)
{
	const struct memory_history *memory = &tracee->evidence->memory;

	facts->knows_memory = memory->last_ns > memory->first_ns;
	facts->first_size = memory->first.anonymous + memory->first.elsewhere;
	/* At the largest: a runtime gives back even a heap that leaked, as it ends. */
	facts->growth = memory_history__growth(memory, &memory->largest);
	facts->late_growth =
		memory_history__late_growth(memory, tracee->profile->end_ns ?: now_ns());
	facts->mapped_growth =
		fmax(memory->largest.mapped, memory->last.mapped) - memory->first.mapped;
}

/* Where a followed heap has samples, its verdict says this. */
static void note_unfollowed_growth(struct tracee *tracee)
{
	struct session *session = tracee->session;
	struct live_facts facts = { 0 };

	vec_for_each(heap, &tracee->heaps) {
		if ((*heap)->blocks && (*heap)->profile->samples)
			return;
	}
	evidence__describe_memory(tracee, &facts);
	if (!live_facts__notable_growth(&facts))
		return;
	tracee->evidence->told_of_unfollowed_growth = true;
	if (!note_among_others(tracee))
		diagnose_growth_unfollowed(tracee__about(tracee),
					   profile__text(session->profile, tracee->profile->comm),
					   facts.growth, time_traced(tracee->profile));
}

void evidence__explain_growth(struct tracee *tracee)
{
	const struct evidence *evidence = tracee->evidence;

	if (!evidence->memory.step_ns)
		return;
	/* After an exec, its memory is the next program's. */
	if (tracee->ended && !tracee->replaced)
		add_reading(tracee);
	/* --faults sees all new memory. */
	if (!tracee->faults && !evidence->told_of_growth)
		note_unexplained_growth(tracee);
	if (tracee->session->options->live && !evidence->told_of_growth &&
	    !evidence->told_of_unfollowed_growth)
		note_unfollowed_growth(tracee);
}
