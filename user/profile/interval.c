#include "profile/interval.h"

#include "profile/history.h"

/* More pauses than this end an interval early. */
#define MAX_PAUSES 256

struct open_interval {
	uint64_t start_ns;
	/* The process's own, at the start. */
	uint64_t cpu_ns;
	uint64_t stopped_ns;
	interval_pauses pauses;
};

static struct open_interval *open_interval(struct process_profile *process)
{
	process->open = process->open ?: xcalloc(1, sizeof(*process->open));
	process->open->start_ns = MAX(process->open->start_ns, process->start_ns);
	return process->open;
}

void open_interval__free(struct open_interval *open)
{
	if (open)
		vec_free(&open->pauses);
	free(open);
}

static struct heap_interval cut_heap(struct profile *profile, struct heap_profile *heap,
				     const struct interval *whole)
{
	struct heap_interval interval = { whole->start_ns, whole->end_ns, .cpu_ns = whole->cpu_ns };
	/* The CPU clock of a process that has ended cannot be read a last time. */
	bool has_run = whole->cpu_ns || (whole->process->end_ns && whole->end_ns > whole->start_ns);

	if (heap_profile__cut(heap, &interval, has_run) && profile->has_intervals)
		history__add(profile, heap, &interval);
	return interval;
}

void profile__cut(struct profile *profile, struct process_profile *process, uint64_t now_ns,
		  enum cut_reason reason)
{
	struct open_interval *open = open_interval(process);
	struct heap_interval *heaps = xcalloc(process->heaps.count + 1, sizeof(*heaps));
	struct interval interval = {
		.process = process,
		.reason = reason,
		.start_ns = open->start_ns,
		.end_ns = MAX(process->end_ns ?: now_ns, open->start_ns),
		.cpu_ns = process->cpu_ns - open->cpu_ns,
		.stopped_ns = process->stopped_ns - open->stopped_ns,
		.pauses = open->pauses,
		.heaps = heaps,
	};

	for (size_t i = 0; process_profile__heap_at(process, i); i++)
		heaps[i] = cut_heap(profile, process_profile__heap_at(process, i), &interval);
	*open = (struct open_interval){ interval.end_ns, process->cpu_ns,
					.stopped_ns = process->stopped_ns };
	if (profile->on_interval)
		profile->on_interval(profile->context, &interval);
	for (size_t i = 0; i <= process->heaps.count; i++)
		site_table__clear(&heaps[i].sites);
	vec_free(&interval.pauses);
	free(heaps);
}

static uint64_t step_of(const struct profile *profile, uint64_t time_ns)
{
	return (time_ns - MIN(time_ns, profile->start_ns)) / HISTORY_STEP_NS;
}

void profile__cut_if_due(struct profile *profile, struct process_profile *process, uint64_t now_ns)
{
	if (profile->has_intervals &&
	    step_of(profile, now_ns) > step_of(profile, open_interval(process)->start_ns))
		profile__cut(profile, process, now_ns, CUT_ROUTINE);
}

void profile__add_to_interval(struct profile *profile, const struct pause_profile *kind,
			      const struct pause *pause, bool is_late_stack)
{
	struct interval_pause item = { kind, *pause,
				       pause->details ? *pause->details : NO_PAUSE_DETAILS,
				       is_late_stack };
	struct open_interval *open;

	/* A history has the timeline for them. */
	if (!profile->on_interval)
		return;
	item.pause.details = NULL;
	open = open_interval(kind->process);
	vec_push(&open->pauses, item);
	if (open->pauses.count >= MAX_PAUSES)
		profile__cut(profile, kind->process, pause->end_ns, CUT_ROUTINE);
}
