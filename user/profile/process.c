/* The processes of a profile: adding to them, and keeping their number bounded. */
#include "profile/process.h"

#include <math.h>

#include "profile/census.h"
#include "profile/history.h"
#include "profile/interval.h"
#include "profile/live.h"
#include "profile/sites.h"

/* Of runtimes, heaps and kinds of pause in one entry. */
#define PARTS_MAX 128

struct process_profile *process_profile__new(uint32_t comm)
{
	struct process_profile *process = xcalloc(1, sizeof(*process));

	process->comm = comm;
	process->throttled_ns = process->heap_after_gc = NAN;
	return process;
}

static void clear_heap(struct heap_profile *heap)
{
	site_table__clear(&heap->sites);
	site_table__clear(&heap->new_sites);
	vec_free(&heap->allocated);
	live_profile__free(heap->live);
	history__clear(heap);
	free(heap->mark);
}

void process_profile__remove_heap(struct process_profile *process, size_t index)
{
	clear_heap(process->heaps.items[index]);
	free(process->heaps.items[index]);
	vec_remove(&process->heaps, index);
}

static void forget_kind(struct pause_profile *kind)
{
	vec_free(&kind->lengths.buckets);
	site_table__clear(&kind->sites);
	kind->lengths = (struct histogram){ 0 };
	kind->stated_p50_ns = kind->stated_p99_ns = NAN;
	kind->copied_bytes = kind->stop_ns = kind->live_bytes = kind->collected_objects = NAN;
}

void process_profile__remove_kind(struct process_profile *process, size_t index)
{
	struct pause_profile *kind = process->pauses.items[index];

	for (size_t i = process->longest.count; i--;) {
		if (process->longest.items[i].kind == kind)
			vec_remove(&process->longest, i);
	}
	forget_kind(kind);
	free(kind);
	vec_remove(&process->pauses, index);
}

void process_profile__forget_pauses(struct process_profile *process)
{
	vec_for_each(kind, &process->pauses)
		forget_kind(*kind);
	process->longest.count = 0;
	process->stopped_ns = 0;
	vec_free(&process->stopped.spans);
	process->stopped = (struct pause_union){ 0 };
}

void process_profile__free(struct process_profile *process)
{
	if (!process)
		return;
	while (process->pauses.count)
		process_profile__remove_kind(process, process->pauses.count - 1);
	while (process->heaps.count)
		process_profile__remove_heap(process, process->heaps.count - 1);
	if (process->faults)
		clear_heap(&process->faults->touched);
	free(process->faults);
	census__free(process->census);
	vec_free(&process->rss);
	vec_free(&process->runtimes);
	vec_free(&process->pauses);
	vec_free(&process->heaps);
	vec_free(&process->stopped.spans);
	vec_free(&process->longest);
	open_interval__free(process->open);
	free(process);
}

void process_profile__add_runtime(struct process_profile *process, struct runtime_profile runtime)
{
	vec_for_each(known, &process->runtimes) {
		if (known->name != runtime.name)
			continue;
		if (!known->version)
			known->version = runtime.version;
		if (!runtime.version || known->version == runtime.version)
			return;
	}
	if (process->runtimes.count >= PARTS_MAX &&
	    (runtime.name != STRING_OVERFLOW || runtime.version))
		process_profile__add_runtime(process,
					     (struct runtime_profile){ STRING_OVERFLOW, 0 });
	else
		vec_push(&process->runtimes, runtime);
}

struct heap_profile *process_profile__heap(struct process_profile *process, uint32_t runtime)
{
	struct heap_profile *heap;

	vec_for_each(known, &process->heaps) {
		if ((*known)->runtime == runtime)
			return *known;
	}
	if (process->heaps.count >= PARTS_MAX && runtime != STRING_OVERFLOW)
		return process_profile__heap(process, STRING_OVERFLOW);
	heap = xcalloc(1, sizeof(*heap));
	heap->runtime = runtime;
	heap->coverage = NAN;
	vec_push(&process->heaps, heap);
	return heap;
}

struct fault_profile *process_profile__faults(struct process_profile *process)
{
	if (!process->faults)
		process->faults = xcalloc(1, sizeof(*process->faults));
	return process->faults;
}

struct pause_profile *process_profile__kind(struct process_profile *process, uint32_t runtime,
					    uint32_t kind, bool is_gc)
{
	struct pause_profile *added;

	vec_for_each(known, &process->pauses) {
		if ((*known)->runtime == runtime && (*known)->kind == kind &&
		    (*known)->is_gc == is_gc)
			return *known;
	}
	if (process->pauses.count >= PARTS_MAX &&
	    (runtime != STRING_OVERFLOW || kind != STRING_OVERFLOW))
		return process_profile__kind(process, STRING_OVERFLOW, STRING_OVERFLOW, is_gc);
	added = xmalloc(sizeof(*added));
	*added = (struct pause_profile){
		.runtime = runtime,
		.kind = kind,
		.is_gc = is_gc,
		.process = process,
	};
	forget_kind(added);
	vec_push(&process->pauses, added);
	return added;
}

struct process_profile *profile__add_process(struct profile *profile, int pid, const char *comm,
					     uint64_t start_ns)
{
	struct process_profile *process = process_profile__new(profile__label(profile, comm));

	process->pid = pid;
	process->start_ns = start_ns;
	process->instances = 1;
	vec_push(&profile->processes, process);
	return process;
}

void profile__add_runtime(struct profile *profile, struct process_profile *process,
			  const char *name, const char *version)
{
	struct runtime_profile runtime = { .name = profile__label(profile, name) };

	runtime.version = profile__label(profile, version);
	process_profile__add_runtime(process, runtime);
}

struct heap_profile *profile__heap(struct profile *profile, struct process_profile *process,
				   const char *runtime)
{
	return process_profile__heap(process, profile__label(profile, runtime));
}

struct pause_profile *profile__pause_kind(struct profile *profile, struct process_profile *process,
					  const char *runtime, const char *kind)
{
	uint32_t runtime_id = profile__label(profile, runtime);
	uint32_t kind_id = profile__label(profile, kind);

	/* The caller may have cleared is_gc since it was added. */
	vec_for_each(known, &process->pauses) {
		if ((*known)->runtime == runtime_id && (*known)->kind == kind_id)
			return *known;
	}
	return process_profile__kind(process, runtime_id, kind_id, true);
}

static uint32_t add_site(struct profile *profile, struct site_table *table, uint32_t stack,
			 struct weight weight)
{
	if (stack == STACK_OVERFLOW)
		profile->lost.overflowed_samples += weight.samples;
	return site_table__add(table, profile, stack, weight);
}

void profile__add_allocation(struct profile *profile, struct heap_profile *heap, uint32_t stack,
			     struct weight weight)
{
	heap->samples += weight.samples;
	stack = add_site(profile, &heap->sites, stack ? stack : STACK_UNSAMPLED, weight);
	site_table__add(&heap->new_sites, NULL, stack, weight);
}

void profile__clear_allocations(struct profile *profile, struct heap_profile *heap)
{
	profile->site_count -= heap->sites.weights.count;
	site_table__clear(&heap->sites);
	heap->samples = 0;
}

uint64_t process_profile__longest_floor(const struct process_profile *process)
{
	if (process->longest.count < PROFILE_LONGEST_PAUSES)
		return 0;
	return vec_last(&process->longest)->length_ns;
}

void process_profile__rank_pause(struct process_profile *process, const struct pause_record *record)
{
	size_t at;

	if (!record->kind->is_gc || record->length_ns <= process_profile__longest_floor(process))
		return;
	if (process->longest.count < PROFILE_LONGEST_PAUSES)
		vec_push(&process->longest, *record);
	at = process->longest.count - 1;
	for (; at && process->longest.items[at - 1].length_ns < record->length_ns; at--)
		process->longest.items[at] = process->longest.items[at - 1];
	process->longest.items[at] = *record;
}

/* A sum is known once one of its terms is. */
static void add_known(double *sum, double more)
{
	if (!isnan(more))
		*sum = fmax(*sum, 0) + more;
}

struct pause_record pause__record(const struct pause *pause, struct pause_profile *kind)
{
	return (struct pause_record){
		.start_ns = pause->start_ns,
		.length_ns = MAX(pause->start_ns, pause->end_ns) - pause->start_ns,
		.own_ns = pause->own_ns,
		.kind = kind,
		.tid = pause->tid,
		.stack = pause->stack,
		.details = pause->details ? *pause->details : NO_PAUSE_DETAILS,
	};
}

static void add_pause_site(struct profile *profile, struct pause_profile *kind,
			   const struct pause *pause)
{
	double stands_for = fmax(pause->stands_for, 1);
	double ns = (double)pause->own_ns * stands_for;

	add_site(profile, &kind->sites, pause->stack,
		 (struct weight){ ns, stands_for, 1, ns * (ns - (double)pause->own_ns) });
}

void profile__add_pause(struct profile *profile, struct process_profile *process,
			struct pause_profile *kind, const struct pause *pause)
{
	struct pause_record record = pause__record(pause, kind);
	struct span span = { record.start_ns, record.start_ns + record.length_ns };

	add_known(&kind->copied_bytes, record.details.copied_bytes);
	add_known(&kind->collected_objects, record.details.collected_objects);
	add_known(&kind->stop_ns, record.details.stop_ns);
	if (!isnan(record.details.live_bytes))
		process->heap_after_gc = kind->live_bytes = record.details.live_bytes;
	histogram__add(&kind->lengths, pause->own_ns);
	if (kind->is_gc)
		process->stopped_ns += pause_union__add(&process->stopped, span, pause->own_ns);
	if (pause->stack)
		add_pause_site(profile, kind, pause);
	process_profile__rank_pause(process, &record);
	timeline__add(&profile->timeline, &record);
	profile__add_to_interval(profile, kind, pause, false);
}

void profile__add_pause_stack(struct profile *profile, struct pause_profile *kind,
			      const struct pause *pause)
{
	struct pause_record record = pause__record(pause, kind);

	add_pause_site(profile, kind, pause);
	vec_for_each(longest, &kind->process->longest)
		pause_record__take_stack(longest, &record);
	timeline__set_stack(&profile->timeline, &record);
	profile__add_to_interval(profile, kind, pause, true);
}

double pause_profile__p50(const struct pause_profile *kind)
{
	return kind->lengths.buckets.count ? histogram__quantile(&kind->lengths, 0.5)
					   : kind->stated_p50_ns;
}

double pause_profile__p99(const struct pause_profile *kind)
{
	return kind->lengths.buckets.count ? histogram__quantile(&kind->lengths, 0.99)
					   : kind->stated_p99_ns;
}

uint64_t process_profile__end_ns(const struct process_profile *process,
				 const struct profile *profile)
{
	uint64_t end = process->end_ns ? process->end_ns : profile->start_ns + profile->duration_ns;

	return MAX(end, process->start_ns);
}

uint64_t process_profile__traced_ns(const struct process_profile *process,
				    const struct profile *profile)
{
	if (process->traced_ns)
		return process->traced_ns;
	return process_profile__end_ns(process, profile) - process->start_ns;
}

uint64_t process_profile__pauses_traced_ns(const struct process_profile *process,
					   const struct profile *profile)
{
	return process->pauses_traced_ns ?: process_profile__traced_ns(process, profile);
}

double profile__pauses_duration_ns(const struct profile *profile)
{
	double part = 0, whole = 0;

	vec_for_each(process, &profile->processes) {
		part += (double)process_profile__pauses_traced_ns(*process, profile);
		whole += (double)process_profile__traced_ns(*process, profile);
	}
	return (double)profile->duration_ns * (whole > 0 ? part / whole : 1);
}

struct worst_stops process_profile__worst_stops(const struct process_profile *process)
{
	return pause_union__worst_stops(&process->stopped);
}

struct process_profile *profile__program(struct profile *profile, uint32_t comm)
{
	struct process_profile *program;

	vec_for_each(known, &profile->programs) {
		if ((*known)->comm == comm)
			return *known;
	}
	if (profile->programs.count >= profile->limits.programs && comm != STRING_OVERFLOW) {
		profile->lost.names = saturating_add(profile->lost.names, 1);
		return profile__program(profile, STRING_OVERFLOW);
	}
	program = process_profile__new(comm);
	vec_push(&profile->programs, program);
	vec_push(&profile->processes, program);
	return program;
}

/* Takes it off the list, and gives its sites back to the profile's allowance. */
static void unlist(struct profile *profile, const struct process_profile *process)
{
	vec_for_each(heap, &process->heaps)
		profile->site_count -= (*heap)->sites.weights.count;
	vec_for_each(kind, &process->pauses)
		profile->site_count -= (*kind)->sites.weights.count;
	if (process->faults)
		profile->site_count -= process->faults->touched.sites.weights.count;
	for (size_t i = profile->processes.count; i--;) {
		if (profile->processes.items[i] == process) {
			vec_remove(&profile->processes, i);
			break;
		}
	}
}

void profile__retire_process(struct profile *profile, struct process_profile *process)
{
	struct copier same = { .from = profile, .into = profile };
	struct process_profile *program;

	pause_union__close(&process->stopped);
	if (profile->retired_count < profile->limits.processes) {
		profile->retired_count++;
		return;
	}
	unlist(profile, process);
	diagnostics__fold(profile, process->pid);
	program = profile__program(profile, process->comm);
	process_profile__absorb(program, process, &same);
	for (size_t i = 0; process->pauses.count && i < timeline__count(&profile->timeline); i++) {
		struct pause_record *record = timeline__at(&profile->timeline, i);

		if (record->kind->process == process)
			*record = pause_record__copy(record, program, &same);
	}
	process_profile__free(process);
}

void profile__drop_process(struct profile *profile, struct process_profile *process)
{
	unlist(profile, process);
	process_profile__free(process);
}
