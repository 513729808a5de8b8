/* Whether a tracee's memory grew by more than its traced heaps can explain. */
#include <bpf/bpf.h>
#include <math.h>
#include <unistd.h>

#include "trace/evidence.h"
#include "trace/heap.h"
#include "trace/tracee.h"
#include "util/clock.h"
#include "util/units.h"

/* The RSS is read anyway, and the details only once it has moved by this much. */
#define NOTABLE_CHANGE (256 << 10)
/* Past this many blind spots, processes share one note. */
#define MAX_NAMED_PROCESSES 8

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

	if (process__read_footprint(&tracee->process, &footprint))
		memory_history__add(&tracee->evidence->memory, now_ns(), &footprint);
}

void evidence__measure_memory(struct tracee *tracee)
{
	if (tracee->ended || !tracee->heaps.count)
		return;
	if (!tracee->evidence->memory.step_ns) {
		add_reading(tracee);
	} else if (has_moved(tracee)) {
		add_reading(tracee);
	}
}

static struct known_needs needs_of(const struct tracee *tracee)
{
	struct known_needs needs = { .has_collector = tracee->collectors.count,
				     .has_collected = tracee->profile->stopped_ns ||
						      tracee->session->options->skip_pauses };

	vec_for_each(heap, &tracee->heaps) {
		const struct heap_profile *entry = (*heap)->profile;
		bool is_collected = heap__method(*heap) == METHOD_REFILL;

		if (!heap__is_first_of_entry(*heap))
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

static const char *likely_cause(const struct tracee *tracee, double growth, char *text, size_t size)
{
	const struct memory_history *memory = &tracee->evidence->memory;

	vec_for_each(instance, &tracee->instances) {
		const char *unseen = (*instance)->plan->runtime->unseen_by_malloc;

		if (unseen) {
			snprintf(text, size, "It may be in %s.", unseen);
			return text;
		}
	}
	if (memory->largest.mapped - memory->first.mapped < growth / 2)
		return "It was mapped earlier, and first touched now: by an allocator that gctrace does not see, or as older blocks, static data or stacks.";
	return "It was mapped while tracing: by an allocator that gctrace does not see, by the program itself, or for stacks.";
}

void evidence__explain_growth(struct tracee *tracee)
{
	struct evidence *evidence = tracee->evidence;
	struct session *session = tracee->session;
	struct known_needs needs;
	char cause[256];
	double growth;

	if (!evidence->memory.step_ns)
		return;
	/* After an exec, its memory is the next program's. */
	if (tracee->ended && !tracee->replaced)
		add_reading(tracee);
	/* --faults sees all new memory. */
	if (tracee->faults || evidence->told_of_growth)
		return;
	needs = needs_of(tracee);
	growth = unexplained_growth(&evidence->memory, &needs);
	if (!growth)
		return;
	evidence->told_of_growth = tracee->has_results = true;
	if (session->profile->lost.blind_spots >= MAX_NAMED_PROCESSES) {
		session__blind_spot(
			session,
			"The memory of more processes grew by more than their traced heaps explain. --faults shows who touches it.");
		return;
	}
	session__blind_spot(
		session,
		"The memory of %s (pid %d) grew by %s in %s, while only %s was seen to be allocated. %s --faults shows who touches it.",
		profile__text(session->profile, tracee->profile->comm), tracee->process.pid,
		format_rough_size(growth).text,
		format_duration(
			(double)((tracee->profile->end_ns ?: now_ns()) - tracee->profile->start_ns))
			.text,
		format_rough_size(needs.allocated + needs.collected_heap).text,
		likely_cause(tracee, growth, cause, sizeof(cause)));
}
