#include "profile/filter.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "profile/censuses.h"
#include "profile/diagnose.h"
#include "profile/live.h"
#include "profile/process.h"
#include "profile/share.h"
#include "profile/stretch.h"

int stack_pattern__compile(struct stack_pattern *pattern, const char *option, const char *text,
			   struct error *error)
{
	char reason[128];
	int err;

	if (pattern->text) {
		error__set(error, -EINVAL, "%s is given twice", option);
		return error__cure(error, -EINVAL, "join the two with |");
	}
	err = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);
	if (!err) {
		pattern->text = text;
		return 0;
	}
	regerror(err, &pattern->regex, reason, sizeof(reason));
	error__set(error, -EINVAL, "%s: '%s' is no regular expression: %s", option, text, reason);
	return error__cure(error, -EINVAL,
			   "put a backslash before ( [ { * + ? that are meant as they are");
}

void filter__clear(struct filter *filter)
{
	if (filter->focus.text)
		regfree(&filter->focus.regex);
	if (filter->ignore.text)
		regfree(&filter->ignore.regex);
	vec_free(&filter->runtimes);
}

static bool wants_process(const struct filter *filter, const struct process_profile *process)
{
	for (size_t i = 0; i < filter->pid_count; i++) {
		if (filter->pids[i] == process->pid)
			return true;
	}
	return !filter->pid_count;
}

static bool wants_runtime(const struct profile *profile, const struct filter *filter,
			  uint32_t runtime)
{
	vec_for_each(name, &filter->runtimes) {
		if (!strcasecmp(*name, profile__text(profile, runtime)))
			return true;
	}
	return !filter->runtimes.count;
}

static bool has_runtime(const struct profile *profile, const char *name)
{
	vec_for_each(process, &profile->processes) {
		vec_for_each(runtime, &(*process)->runtimes) {
			if (!strcasecmp(name, profile__text(profile, runtime->name)))
				return true;
		}
	}
	return false;
}

static int check_names(const struct profile *profile, const struct filter *filter,
		       struct error *error)
{
	for (size_t i = 0; i < filter->pid_count; i++) {
		bool found = false;

		vec_for_each(process, &profile->processes)
			found |= (*process)->pid == filter->pids[i];
		if (found)
			continue;
		error__set(error, -ESRCH, "--pid: the recording has no process %d",
			   filter->pids[i]);
		return error__cure(
			error, -ESRCH,
			"list them with --format json | jq '.processes[] | {pid, comm}'");
	}
	vec_for_each(name, &filter->runtimes) {
		if (has_runtime(profile, *name))
			continue;
		error__set(error, -ENOENT, "--runtime: no process in the recording has '%s'",
			   *name);
		return error__cure(error, -ENOENT,
				   "the summary names each program's runtimes in its first line");
	}
	return 0;
}

/* One flag for each stack. */
static bool *match_stacks(const struct profile *profile, const struct stack_pattern *pattern)
{
	bool *strings = xcalloc(profile->strings.count, sizeof(*strings));
	bool *stacks = xcalloc(profile->stacks.count, sizeof(*stacks));

	for (uint32_t id = 1; pattern->text && id < profile->strings.count; id++)
		strings[id] = !regexec(&pattern->regex, profile__text(profile, id), 0, NULL, 0);
	for (uint32_t id = 1; id < profile->stacks.count; id++) {
		const struct frame *leaf = profile__leaf(profile, id);

		stacks[id] = stacks[profile__stack_at(profile, id)->parent] ||
			     strings[leaf->name] || strings[leaf->file];
	}
	free(strings);
	return stacks;
}

struct remainder {
	struct weight sum;
	struct weight dropped;
	double sampled; /* the sum of the weights of its samples, and of their squares */
	double squares;
	bool is_all;
};

/* The variance lacks the part of each square that is certain. */
static double squares_of(const struct weight *weight)
{
	double square = pow(weight->amount, 2);

	return fmin(fmax(weight->variance + square / fmax(weight->objects, 1),
			 square / (double)weight->samples),
		    square);
}

static struct remainder keep_sites(struct site_table *table, struct site_iter iter,
				   const bool *wanted)
{
	struct remainder kept = { .is_all = true };
	struct site_table narrowed = { 0 };
	struct site site;

	while (site_iter__next(&iter, &site)) {
		kept.is_all &= wanted[site.stack];
		weight__add(wanted[site.stack] ? &kept.sum : &kept.dropped, site.weight);
		if (!wanted[site.stack])
			continue;
		site_table__add(&narrowed, NULL, site.stack, site.weight);
		if (site.weight.samples) {
			kept.sampled += site.weight.amount;
			kept.squares += squares_of(&site.weight);
		}
	}
	site_table__clear(table);
	*table = narrowed;
	return kept;
}

static void narrow_live(struct live_profile *live, const bool *wanted)
{
	struct remainder kept[LIVE_TABLE_COUNT];

	for (int table = 0; table < LIVE_TABLE_COUNT; table++)
		kept[table] = keep_sites(&live->tables[table],
					 site_table__sites(&live->tables[table]), wanted);
	live->bytes = kept[LIVE_NOW].sum.amount;
	live->objects = kept[LIVE_NOW].sum.objects;
	/* What the dropped stacks do not explain may belong to any of the others. */
	live->bytes_error = sqrt(fmax(pow(live->bytes_error, 2) - kept[LIVE_NOW].dropped.variance,
				      kept[LIVE_NOW].sum.variance));
	live->peak_bytes = kept[LIVE_AT_PEAK].sum.amount;
	/* These are not kept by stack. */
	memset(live->freed_bytes, 0, sizeof(live->freed_bytes));
	vec_free(&live->series);
}

static struct range share_of_wanted(const struct heap_profile *heap, const bool *wanted)
{
	struct site_iter sites = heap_profile__sites(heap);
	struct site_sum part = { 0 }, whole = { .bias = method_traits[heap->method].bias };
	struct site site;

	while (site_iter__next(&sites, &site)) {
		site_sum__add_site(&whole, &site, false);
		if (wanted[site.stack])
			site_sum__add_site(&part, &site, false);
	}
	return site_sum__share(&part, &whole, LIKELY_ERRORS);
}

/* The counters cover every stack, so the total of some of them is only as good as the samples. */
static void narrow_heap(struct heap_profile *heap, const bool *wanted)
{
	struct range share = share_of_wanted(heap, wanted), total = heap_profile__total(heap);
	struct remainder kept = keep_sites(&heap->sites, heap_profile__sites(heap), wanted);

	if (kept.is_all)
		return;
	if (heap->live)
		narrow_live(heap->live, wanted);
	vec_free(&heap->allocated);
	heap->samples = kept.sum.samples;
	if (heap->effective_samples)
		heap->effective_samples =
			kept.squares > 0 ? pow(kept.sampled, 2) / kept.squares : 0;
	heap->objects = isnan(heap->objects) ? NAN : kept.sum.objects;
	heap->bytes = isnan(heap->bytes) ? NAN : kept.sum.amount;
	heap->bytes_low = total.low * share.low;
	heap->bytes_high = total.high * share.high;
	heap->estimated |= share.low < share.high;
}

/* What the filter does to the stacks that have any weight. */
struct matches {
	const bool *wanted;
	size_t kept;
	size_t all;
};

static void count_matches(struct matches *matches, struct site_iter sites)
{
	struct site site;

	while (site_iter__next(&sites, &site)) {
		matches->kept += matches->wanted[site.stack];
		matches->all++;
	}
}

static struct matches find_matches(const struct profile *profile, const bool *wanted)
{
	struct matches matches = { .wanted = wanted };

	vec_for_each(process, &profile->processes) {
		for (size_t i = 0; process_profile__heap_at(*process, i); i++)
			count_matches(&matches,
				      heap_profile__sites(process_profile__heap_at(*process, i)));
		vec_for_each(kind, &(*process)->pauses)
			count_matches(&matches, pause_profile__sites(*kind));
		if ((*process)->census)
			count_matches(&matches, site_table__sites(&(*process)->census->sites));
	}
	return matches;
}

static void keep_stacks(struct profile *profile, const bool *wanted)
{
	vec_for_each(process, &profile->processes) {
		for (size_t i = 0; process_profile__heap_at(*process, i); i++)
			narrow_heap(process_profile__heap_at(*process, i), wanted);
		if ((*process)->faults)
			(*process)->faults->rss_growth = NAN;
		vec_for_each(kind, &(*process)->pauses)
			(*kind)->has_some_sites |=
				!keep_sites(&(*kind)->sites, pause_profile__sites(*kind), wanted)
					 .is_all;
		if ((*process)->census)
			census__keep_types((*process)->census, profile, wanted);
	}
}

static int narrow_stacks(struct profile *profile, const struct filter *filter, struct error *error)
{
	bool *wanted = match_stacks(profile, &filter->focus);
	bool *ignored = match_stacks(profile, &filter->ignore);
	bool is_focused = !filter->focus.text || find_matches(profile, wanted).kept;
	struct matches matches;

	for (uint32_t id = 0; id < profile->stacks.count; id++)
		wanted[id] = (wanted[id] || !filter->focus.text) && !ignored[id];
	matches = find_matches(profile, wanted);
	if (filter->ignore.text && !find_matches(profile, ignored).kept)
		diagnose_nothing_ignored(about_trace(profile), filter->ignore.text);
	keep_stacks(profile, wanted);
	profile->is_filtered = true;
	profile->has_intervals = false;
	free(wanted);
	free(ignored);
	if (is_focused && (matches.kept || !matches.all))
		return 0;
	if (is_focused)
		error__set(error, -ENOENT, "--ignore: '%s' leaves no stack", filter->ignore.text);
	else
		error__set(error, -ENOENT, "--focus: no sampled stack matches '%s'",
			   filter->focus.text);
	return error__cure(error, -ENOENT, "--format folded lists the stacks that there are");
}

static void narrow_runtimes(const struct profile *profile, const struct filter *filter,
			    struct process_profile *process)
{
	uint64_t paused_ns = 0;

	for (size_t i = process->runtimes.count; i--;) {
		if (!wants_runtime(profile, filter, process->runtimes.items[i].name))
			vec_remove(&process->runtimes, i);
	}
	for (size_t i = process->heaps.count; i--;) {
		if (!wants_runtime(profile, filter, process->heaps.items[i]->runtime))
			process_profile__remove_heap(process, i);
	}
	if (process->census && process->census->runtime &&
	    !wants_runtime(profile, filter, process->census->runtime)) {
		census__free(process->census);
		process->census = NULL;
	}
	for (size_t i = process->pauses.count; i--;) {
		const struct pause_profile *kind = process->pauses.items[i];

		if (!wants_runtime(profile, filter, kind->runtime))
			process_profile__remove_kind(process, i);
		else if (kind->is_gc)
			paused_ns = saturating_add(paused_ns, kind->lengths.total);
	}
	if (paused_ns < process->stopped_ns)
		process->stopped.worst = (struct worst_stops){ 0 };
	process->stopped_ns = MIN(process->stopped_ns, paused_ns);
}

/*
 * Takes the wanted ones out, and leaves the timeline empty: its records point into the
 * processes.
 */
static void take_pauses(struct profile *profile, const struct filter *filter,
			pause_records *records)
{
	struct timeline *timeline = &profile->timeline;

	for (size_t i = 0; i < timeline__count(timeline); i++) {
		const struct pause_record *record = timeline__at(timeline, i);

		if (wants_process(filter, record->kind->process) &&
		    wants_runtime(profile, filter, record->kind->runtime))
			vec_push(records, *record);
	}
	timeline->recent.count = timeline->longest.count = timeline->oldest = 0;
}

static int narrow_processes(struct profile *profile, const struct filter *filter,
			    struct error *error)
{
	for (size_t i = profile->processes.count; i--;) {
		struct process_profile *process = profile->processes.items[i];

		if (filter->runtimes.count)
			narrow_runtimes(profile, filter, process);
		if (!wants_process(filter, process) ||
		    (filter->runtimes.count && !process->runtimes.count))
			profile__drop_process(profile, process);
	}
	if (filter->pid_count || filter->runtimes.count)
		diagnostics__narrow(profile);
	if (!filter->runtimes.count)
		return 0;
	profile->is_filtered = true;
	diagnose_runtimes_filtered(about_trace(profile));
	if (profile->processes.count)
		return 0;
	error__set(error, -ESRCH, "no process matches both --pid and --runtime");
	return error__cure(error, -ESRCH, "leave one of them out");
}

static void describe_traces(struct profile *profile, const struct filter *filter)
{
	if (filter->focus.text || filter->ignore.text)
		diagnose_stacks_filtered(about_trace(profile), filter->focus.text,
					 filter->ignore.text);
}

static void describe_censuses(struct profile *profile, const struct filter *filter)
{
	if (filter->since_ns || filter->until_ns)
		diagnose_time_filter_keeps_census(about_trace(profile));
	if (filter->focus.text || filter->ignore.text)
		diagnose_types_filtered(about_trace(profile), filter->focus.text,
					filter->ignore.text);
}

int profile__filter(struct profile *profile, const struct filter *filter, struct error *error)
{
	struct stretch stretch = { filter->since_ns, filter->until_ns };
	pause_records records = { 0 };
	int err = check_names(profile, filter, error);

	if (err)
		return err;
	take_pauses(profile, filter, &records);
	err = narrow_processes(profile, filter, error);
	if (!err && (stretch.since_ns || stretch.until_ns) && !profile__is_census(profile)) {
		err = profile__keep_stretch(profile, stretch, &records, error);
	} else {
		vec_for_each(record, &records)
			timeline__add(&profile->timeline, record);
	}
	vec_free(&records);
	if (!err && (filter->focus.text || filter->ignore.text))
		err = narrow_stacks(profile, filter, error);
	if (err)
		return err;
	if (!profile__is_census(profile))
		describe_traces(profile, filter);
	if (profile__count_censuses(profile))
		describe_censuses(profile, filter);
	return 0;
}
