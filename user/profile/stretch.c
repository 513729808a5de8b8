#include "profile/stretch.h"

#include <errno.h>

#include "profile/diagnose.h"
#include "profile/history.h"
#include "profile/process.h"
#include "util/units.h"

/* Empty where `until_ns` is no later than `since_ns`. */
static struct stretch part_of(const struct profile *profile, const struct process_profile *process,
			      struct stretch stretch)
{
	return (struct stretch){ MAX(process->start_ns, stretch.since_ns),
				 MIN(process_profile__end_ns(process, profile),
				     stretch.until_ns ?: UINT64_MAX) };
}

/* From the first moment of it in which a process was traced to the last; or all zeroes. */
static struct stretch traced_part(const struct profile *profile, struct stretch stretch)
{
	struct stretch all = { 0 };

	vec_for_each(process, &profile->processes) {
		struct stretch part = part_of(profile, *process, stretch);

		if (part.until_ns <= part.since_ns)
			continue;
		all.since_ns = all.until_ns ? MIN(all.since_ns, part.since_ns) : part.since_ns;
		all.until_ns = MAX(all.until_ns, part.until_ns);
	}
	return all;
}

static struct figure offset_of(const struct profile *profile, uint64_t time_ns)
{
	return format_duration((double)(time_ns - MIN(time_ns, profile->start_ns)));
}

static int check_stretch(const struct profile *profile, struct stretch stretch, struct error *error)
{
	struct stretch whole = traced_part(profile, (struct stretch){ 0 });
	bool is_late = stretch.since_ns >= whole.until_ns;

	vec_for_each(process, &profile->processes) {
		if (!(*process)->pauses_traced_ns)
			continue;
		error__set(error, -EINVAL, "the recording is of only a stretch already");
		return error__cure(error, -EINVAL,
				   "give --since and --until the recording that it was made from");
	}
	if (traced_part(profile, stretch).until_ns)
		return 0;
	error__set(error, -ERANGE, "%s",
		   is_late ? "--since is past the end of the trace"
			   : "no process was traced between --since and --until");
	return error__cure(
		error, -ERANGE, "times count from its start%s%s, and tracing ended after %s",
		profile->start_unix_ns ? " at " : "",
		profile->start_unix_ns ? format_timestamp(profile->start_unix_ns).text : "",
		offset_of(profile, whole.until_ns).text);
}

static uint64_t count_pauses(const struct process_profile *process)
{
	uint64_t count = 0;

	vec_for_each(kind, &process->pauses)
		count = saturating_add(count, (*kind)->lengths.count);
	return count;
}

/* Returns whether any process has pauses with no record, that may have begun in the stretch. */
static bool find_gaps(struct profile *profile, struct stretch stretch, const pause_records *records)
{
	uint64_t complete_from_ns = profile->timeline.complete_from_ns ?: UINT64_MAX;
	struct hashmap recorded = { 0 };
	bool any = false;

	vec_for_each(record, records)
		hashmap__insert(&recorded, (uintptr_t)record->kind->process)->value++;
	vec_for_each(entry, &profile->processes) {
		struct process_profile *process = *entry;
		struct stretch part = part_of(profile, process, stretch);

		if (part.since_ns < MIN(part.until_ns, complete_from_ns) &&
		    hashmap__insert(&recorded, (uintptr_t)process)->value < count_pauses(process))
			any = process->has_unseen_pauses = true;
	}
	hashmap__clear(&recorded);
	return any;
}

/* At least 1. The processes of a folded entry are taken to have been spread over its time. */
static uint64_t traced_in(const struct profile *profile, const struct process_profile *process,
			  struct stretch stretch)
{
	struct stretch part = part_of(profile, process, stretch);
	double life_ns = (double)(process_profile__end_ns(process, profile) - process->start_ns);
	double traced_ns = (double)process_profile__traced_ns(process, profile);
	double part_ns = (double)(MAX(part.until_ns, part.since_ns) - part.since_ns);

	return (uint64_t)fmin(fmax(round(part_ns * (traced_ns / life_ns)), 1), 0x1p63);
}

/* The longest of the process's intervals that the time is inside of; or that time alone. */
static struct stretch interval_around(const struct process_profile *process, uint64_t time_ns)
{
	struct stretch longest = { time_ns, time_ns };
	struct heap_profile *heap;

	for (size_t i = 0; (heap = process_profile__heap_at(process, i)); i++) {
		vec_for_each(interval, &heap->intervals) {
			if (interval->start_ns < time_ns && time_ns < interval->end_ns &&
			    interval->end_ns - interval->start_ns >
				    longest.until_ns - longest.since_ns)
				longest = (struct stretch){ interval->start_ns, interval->end_ns };
		}
	}
	return longest;
}

static uint64_t nearer_end(struct stretch around, uint64_t time_ns)
{
	return time_ns - around.since_ns < around.until_ns - time_ns ? around.since_ns
								     : around.until_ns;
}

/* Moves each end to the nearest edge of an interval, or outwards if that would leave nothing. */
static struct stretch round_to_intervals(const struct process_profile *process, struct stretch part,
					 uint64_t *step_ns)
{
	struct stretch first = interval_around(process, part.since_ns);
	struct stretch last = interval_around(process, part.until_ns);
	struct stretch nearest = { nearer_end(first, part.since_ns),
				   nearer_end(last, part.until_ns) };

	*step_ns =
		MAX(*step_ns, MAX(first.until_ns - first.since_ns, last.until_ns - last.since_ns));
	return nearest.since_ns < nearest.until_ns
		       ? nearest
		       : (struct stretch){ first.since_ns, last.until_ns };
}

static void keep_allocations(struct heap_profile *heap, struct stretch part)
{
	struct heap_interval sum = history__sum(heap, part.since_ns, part.until_ns);

	*heap = heap_interval__totals(&sum, heap);
	site_table__clear(&heap->sites);
	heap->sites = sum.sites;
	history__clear(heap);
}

static void cut_allocations(struct profile *profile, struct stretch stretch)
{
	struct stretch all = { UINT64_MAX, 0 };
	uint64_t step_ns = HISTORY_STEP_NS;
	double before_ns = 0, after_ns = 0;

	vec_for_each(entry, &profile->processes) {
		struct process_profile *process = *entry;
		struct stretch part = part_of(profile, process, stretch);
		struct heap_profile *heap;

		if (part.since_ns < part.until_ns) {
			part = round_to_intervals(process, part, &step_ns);
			all = (struct stretch){ MIN(all.since_ns, part.since_ns),
						MAX(all.until_ns, part.until_ns) };
		} else {
			part = (struct stretch){ UINT64_MAX, 1 };
		}
		for (size_t i = 0; (heap = process_profile__heap_at(process, i)); i++)
			keep_allocations(heap, part);
		before_ns += (double)process_profile__traced_ns(process, profile);
		process->traced_ns = traced_in(profile, process, part);
		after_ns += (double)process->traced_ns;
		/* These are known only of the whole. */
		process->cpu_ns = 0;
		if (process->faults)
			process->faults->rss_growth = NAN;
	}
	diagnose_allocations_cut(about_trace(profile), offset_of(profile, all.since_ns).text,
				 offset_of(profile, all.until_ns).text, step_ns,
				 profile->duration_ns);
	profile->duration_ns =
		profile->recordings == 1
			? all.until_ns - all.since_ns
			: (uint64_t)((double)profile->duration_ns * fmin(after_ns / before_ns, 1));
	profile->overhead = (struct overhead){ 0 };
	profile->has_intervals = false;
}

static void add_again(struct profile *profile, const struct pause_record *record)
{
	struct pause pause = {
		.details = &record->details,
		.start_ns = record->start_ns,
		.end_ns = record->start_ns + record->length_ns,
		.own_ns = record->own_ns,
		.tid = record->tid,
		.stack = record->stack,
	};

	profile__add_pause(profile, record->kind->process, record->kind, &pause);
}

static int by_end(const void *left, const void *right)
{
	const struct pause_record *a = left, *b = right;

	return COMPARE(a->start_ns + a->length_ns, b->start_ns + b->length_ns)
		       ?: COMPARE(b->start_ns, a->start_ns);
}

/* The pauses that were kept are the long ones, and would give quantiles that are far too high. */
static void forget_quantiles(struct process_profile *process)
{
	vec_for_each(kind, &process->pauses)
		vec_free(&(*kind)->lengths.buckets);
	process->stopped.worst = (struct worst_stops){ 0 };
	vec_free(&process->stopped.spans);
}

static void describe_gaps(struct profile *profile)
{
	uint64_t complete_from_ns = profile->timeline.complete_from_ns;

	diagnose_time_filter_lacks_pauses(
		about_trace(profile),
		complete_from_ns ? offset_of(profile, complete_from_ns).text : NULL);
}

/* Histograms know no times, so they are made anew from the single pauses. */
int profile__keep_stretch(struct profile *profile, struct stretch stretch, pause_records *records,
			  struct error *error)
{
	struct stretch whole = traced_part(profile, (struct stretch){ 0 });
	struct stretch part = traced_part(profile, stretch);
	int err = check_stretch(profile, stretch, error);
	bool has_gaps;

	if (err)
		return err;
	if (part.since_ns == whole.since_ns && part.until_ns == whole.until_ns) {
		vec_for_each(record, records)
			timeline__add(&profile->timeline, record);
		diagnose_time_filter_keeps_all(about_trace(profile));
		return 0;
	}
	profile->is_filtered = true;
	diagnose_time_filtered(about_trace(profile), offset_of(profile, part.since_ns).text,
			       offset_of(profile, part.until_ns).text,
			       part.until_ns == whole.until_ns);
	has_gaps = find_gaps(profile, stretch, records);
	if (has_gaps)
		describe_gaps(profile);
	else
		profile->timeline.dropped = 0;
	vec_for_each(process, &profile->processes) {
		process_profile__forget_pauses(*process);
		(*process)->pauses_traced_ns = traced_in(profile, *process, stretch);
	}
	vec_sort(records, by_end);
	vec_for_each(record, records) {
		if (record->start_ns >= stretch.since_ns &&
		    (!stretch.until_ns || record->start_ns < stretch.until_ns))
			add_again(profile, record);
	}
	vec_for_each(process, &profile->processes) {
		if (has_gaps && (*process)->has_unseen_pauses)
			forget_quantiles(*process);
	}
	if (profile->has_intervals)
		cut_allocations(profile, stretch);
	else
		diagnose_allocations_not_cut(about_trace(profile), profile->duration_ns);
	return 0;
}
