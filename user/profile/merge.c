/* Adding one process to another, and one profile to another. */
#include <math.h>

#include "profile/census.h"
#include "profile/diagnose.h"
#include "profile/history.h"
#include "profile/live_verdict.h"
#include "profile/process.h"
#include "profile/share.h"
#include "util/hashmap.h"

static void add_to(uint64_t *sum, uint64_t more)
{
	*sum = saturating_add(*sum, more);
}

/* Weights are fitted to their own totals first: a sample means more in one process than another. */
static void absorb_sites(struct site_table *into, struct site_iter from, struct copier *copier,
			 struct profile *owner)
{
	struct site site;

	while (site_iter__next(&from, &site)) {
		uint32_t stack = copier__stack(copier, site.stack);

		if (stack == STACK_OVERFLOW && site.stack != STACK_OVERFLOW && owner)
			add_to(&owner->lost.overflowed_samples, site.weight.samples);
		site_table__add(into, owner, stack, site.weight);
	}
}

/* Sizes over time are those of one process, so an entry for several has none. */
static void absorb_series(time_series *into, const time_series *from, bool is_first,
			  uint64_t shift_ns)
{
	vec_free(into);
	for (size_t i = 0; is_first && i < from->count; i++)
		vec_push(into, from->items[i]);
	series__shift(into, shift_ns);
}

static void absorb_live(struct live_profile *into, const struct live_profile *from, bool is_first,
			struct copier *copier)
{
	bool is_alone = !into->peak_bytes;

	live_profile__absorb_verdict(into, from, is_first);
	into->bytes += from->bytes;
	into->objects += from->objects;
	into->bytes_error = hypot(into->bytes_error, from->bytes_error);
	into->peak_bytes += from->peak_bytes;
	into->unfollowed_bytes += from->unfollowed_bytes;
	into->given_up_ns =
		from->given_up_ns ? from->given_up_ns + copier->shift_ns : into->given_up_ns;
	for (int class = 0; class < LIFETIME_CLASSES; class ++)
		into->freed_bytes[class] += from->freed_bytes[class];
	/* These have no stack that the heap's own table lacks, and that one is bounded. */
	for (int table = 0; table < LIVE_TABLE_COUNT; table++)
		absorb_sites(&into->tables[table], site_table__sites(&from->tables[table]), copier,
			     NULL);
	/* Levels over time are those of one process. */
	into->peak_ns = is_alone ? from->peak_ns + copier->shift_ns : 0;
	absorb_series(&into->series, &from->series, is_alone, copier->shift_ns);
}

/* 0 if either has samples, and does not know what they are worth. */
static void pool_samples(struct heap_profile *into, const struct heap_profile *from)
{
	double sampled = site_iter__sampled(heap_profile__sites(from)).amount;

	if ((into->samples && !into->effective_samples) ||
	    (from->samples && !from->effective_samples))
		into->effective_samples = 0;
	else
		heap_profile__pool_samples(into, from->effective_samples,
					   sampled ?: heap_profile__level(from));
}

/* Each counts for as long as its processes were traced. */
static double pooled_coverage(double a, uint64_t a_ns, double b, uint64_t b_ns)
{
	if (!a_ns || a == b)
		return b;
	return (a * (double)a_ns + b * (double)b_ns) / ((double)a_ns + (double)b_ns);
}

static void absorb_history(struct heap_profile *into, const struct heap_profile *from,
			   struct copier *copier)
{
	into->counted_bytes += from->counted_bytes;
	vec_for_each(interval, &from->intervals) {
		struct heap_interval copy = *interval;

		copy.start_ns += copier->shift_ns;
		copy.end_ns += copier->shift_ns;
		copy.sites = (struct site_table){ 0 };
		absorb_sites(&copy.sites, site_table__sites(&interval->sites), copier, NULL);
		history__push(copier->into, into, copy);
	}
}

static void absorb_heap(struct heap_profile *into, const struct heap_profile *from,
			struct copier *copier)
{
	struct range total = heap_profile__total(from);
	bool had_live = into->live;
	bool any_unfollowed = (!had_live && into->bytes != 0) || (!from->live && from->bytes != 0);

	pool_samples(into, from);
	into->leaves_out = into->leaves_out ?: copier__string(copier, from->leaves_out);
	if (method_traits[from->method].rank > method_traits[into->method].rank)
		into->method = from->method;
	into->estimated |= from->estimated;
	into->bytes += round(from->bytes);
	into->objects += round(from->objects);
	/* What the others allocated is still a lower bound. */
	into->bytes_low += total.low;
	into->bytes_high += total.high;
	add_to(&into->windows, from->windows);
	add_to(&into->samples, from->samples);
	absorb_sites(&into->sites, heap_profile__sites(from), copier, copier->into);
	if (copier->into && copier->into->has_intervals)
		absorb_history(into, from, copier);
	if (from->live)
		absorb_live(heap_profile__live(into), from->live, !had_live, copier);
	/* An all-clear for some of the processes is none for them all. */
	if (any_unfollowed && into->live && into->live->verdict == LIVE_CLEAR)
		into->live->verdict = LIVE_GAPS;
}

static struct pause_profile *kind_in(struct process_profile *into, const struct pause_profile *kind,
				     struct copier *copier)
{
	return process_profile__kind(into, copier__string(copier, kind->runtime),
				     copier__string(copier, kind->kind), kind->is_gc);
}

static void absorb_pauses(struct pause_profile *into, const struct pause_profile *from,
			  struct copier *copier)
{
	if (from->lengths.count) {
		into->copied_bytes =
			from->copied_bytes + (into->lengths.count ? into->copied_bytes : 0);
		into->stop_ns = from->stop_ns + (into->lengths.count ? into->stop_ns : 0);
		into->collected_objects = from->collected_objects +
					  (into->lengths.count ? into->collected_objects : 0);
		into->live_bytes = fmax(into->live_bytes, from->live_bytes);
		into->stated_p50_ns = into->lengths.count ? NAN : from->stated_p50_ns;
		into->stated_p99_ns = into->lengths.count ? NAN : from->stated_p99_ns;
	}
	into->has_some_sites |= from->has_some_sites;
	histogram__merge(&into->lengths, &from->lengths);
	absorb_sites(&into->sites, pause_profile__sites(from), copier, copier->into);
}

struct pause_record pause_record__copy(const struct pause_record *record,
				       struct process_profile *into, struct copier *copier)
{
	struct pause_record result = *record;

	result.start_ns += copier->shift_ns;
	result.kind = kind_in(into, record->kind, copier);
	result.stack = copier__stack(copier, record->stack);
	return result;
}

/* A census is that of one process too. */
static void absorb_census(struct process_profile *into, const struct census *census, bool is_first,
			  struct copier *copier)
{
	if (!copier->into || (!census && !into->census))
		return;
	census__free(into->census);
	into->census = census && is_first ? census__copy(census, copier) : NULL;
	if (!into->census)
		diagnose_censuses_folded(about_trace(copier->into));
}

void process_profile__absorb(struct process_profile *into, const struct process_profile *from,
			     struct copier *copier)
{
	bool is_first = !into->instances;
	uint64_t earlier_ns = into->traced_ns;
	uint64_t traced_ns = process_profile__traced_ns(from, copier->from);
	uint64_t start_ns = from->start_ns + copier->shift_ns;
	uint64_t end_ns = process_profile__end_ns(from, copier->from) + copier->shift_ns;

	for (int i = 0; i < WHERE_COUNT; i++) {
		uint32_t name = copier__string(copier, from->where.names[i]);

		into->where.names[i] = is_first || into->where.names[i] == name ? name : 0;
	}
	absorb_series(&into->rss, &from->rss, is_first, copier->shift_ns);
	absorb_census(into, from->census, is_first, copier);
	worst_stops__widen(&into->stopped.worst, process_profile__worst_stops(from));
	/* Processes of one program mostly share their cgroup. */
	into->throttled_ns = fmax(into->throttled_ns, from->throttled_ns);
	into->start_ns = into->instances ? MIN(into->start_ns, start_ns) : start_ns;
	into->end_ns = MAX(into->end_ns, end_ns);
	add_to(&into->instances, from->instances);
	add_to(&into->traced_ns, traced_ns);
	if (into->pauses_traced_ns || from->pauses_traced_ns)
		into->pauses_traced_ns = saturating_add(into->pauses_traced_ns ?: earlier_ns,
							from->pauses_traced_ns ?: traced_ns);
	into->has_unseen_pauses |= from->has_unseen_pauses;
	add_to(&into->late_ns, from->late_ns);
	add_to(&into->cpu_ns, from->cpu_ns);
	into->memory.first_rss += from->memory.first_rss;
	into->memory.last_rss += from->memory.last_rss;
	into->memory.limit = fmax(into->memory.limit, from->memory.limit);
	add_to(&into->stopped_ns, from->stopped_ns);
	vec_for_each(runtime, &from->runtimes) {
		struct runtime_profile same = { copier__string(copier, runtime->name),
						copier__string(copier, runtime->version) };

		process_profile__add_runtime(into, same);
	}
	vec_for_each(heap, &from->heaps) {
		uint32_t runtime = copier__string(copier, (*heap)->runtime);
		size_t known = into->heaps.count;
		struct heap_profile *same = process_profile__heap(into, runtime);

		same->coverage =
			pooled_coverage(same->coverage, known < into->heaps.count ? 0 : earlier_ns,
					(*heap)->coverage, traced_ns);
		absorb_heap(same, *heap, copier);
		absorb_series(&same->allocated, &(*heap)->allocated, is_first, copier->shift_ns);
	}
	if (from->faults) {
		process_profile__faults(into)->rss_growth += from->faults->rss_growth;
		absorb_heap(&into->faults->touched, &from->faults->touched, copier);
	}
	vec_for_each(kind, &from->pauses)
		absorb_pauses(kind_in(into, *kind, copier), *kind, copier);
	vec_for_each(record, &from->longest) {
		struct pause_record same = pause_record__copy(record, into, copier);

		process_profile__rank_pause(into, &same);
	}
}

struct process_profile *process_profile__copy(const struct process_profile *from,
					      struct copier *copier)
{
	struct process_profile *copy = process_profile__new(copier__string(copier, from->comm));

	copy->pid = from->pid;
	vec_push(&copier->into->processes, copy);
	process_profile__absorb(copy, from, copier);
	return copy;
}

/* What to add to a time of `from` to get the same time of day on the clock of `onto`. */
static uint64_t shift_between(const struct profile *from, const struct profile *onto)
{
	return (from->start_unix_ns - from->start_ns) - (onto->start_unix_ns - onto->start_ns);
}

static void shift_heap(struct heap_profile *heap, uint64_t shift_ns)
{
	struct live_profile *live = heap->live;

	series__shift(&heap->allocated, shift_ns);
	vec_for_each(interval, &heap->intervals) {
		interval->start_ns += shift_ns;
		interval->end_ns += shift_ns;
	}
	if (!live)
		return;
	live->peak_ns += live->peak_ns ? shift_ns : 0;
	live->given_up_ns += live->given_up_ns ? shift_ns : 0;
	series__shift(&live->series, shift_ns);
}

static void shift_times(struct profile *profile, uint64_t shift_ns)
{
	vec_for_each(entry, &profile->processes) {
		struct process_profile *process = *entry;

		process->end_ns = process_profile__end_ns(process, profile) + shift_ns;
		process->start_ns += shift_ns;
		vec_for_each(record, &process->longest)
			record->start_ns += shift_ns;
		series__shift(&process->rss, shift_ns);
		if (process->census)
			census__shift(process->census, shift_ns);
		for (size_t i = 0; process_profile__heap_at(process, i); i++)
			shift_heap(process_profile__heap_at(process, i), shift_ns);
	}
	for (size_t i = 0; i < timeline__count(&profile->timeline); i++)
		timeline__at(&profile->timeline, i)->start_ns += shift_ns;
}

/* Returns the shift for the times of `from`. Taking the earlier clock keeps all times positive. */
static uint64_t align_clocks(struct profile *into, const struct profile *from)
{
	/* A recording may lack the wall clock, and is then taken to begin with the other. */
	bool dated = from->start_unix_ns && into->start_unix_ns;
	bool earlier = dated ? from->start_unix_ns < into->start_unix_ns : !into->start_unix_ns;

	if (!earlier) {
		/* Processes that were still traced must not last longer as the duration grows. */
		shift_times(into, 0);
		return dated ? shift_between(from, into) : into->start_ns - from->start_ns;
	}
	shift_times(into, dated ? shift_between(into, from) : from->start_ns - into->start_ns);
	into->start_ns = from->start_ns;
	into->start_unix_ns = from->start_unix_ns;
	return 0;
}

static void merge_processes(struct profile *into, struct copier *copier)
{
	const struct profile *from = copier->from;
	const struct pause_record **sorted = timeline__sorted(&from->timeline);
	struct hashmap entries = { 0 };

	vec_for_each(process, &from->processes) {
		struct process_profile *entry;

		if (into->processes.count < into->limits.processes) {
			entry = process_profile__copy(*process, copier);
		} else {
			entry = profile__program(into, copier__string(copier, (*process)->comm));
			process_profile__absorb(entry, *process, copier);
		}
		hashmap__insert(&entries, (uintptr_t)*process)->pointer = entry;
	}
	for (size_t i = 0; i < timeline__count(&from->timeline); i++) {
		void *entry = hashmap__pointer(&entries, (uintptr_t)sorted[i]->kind->process);
		struct pause_record record = pause_record__copy(sorted[i], entry, copier);

		timeline__add(&into->timeline, &record);
	}
	hashmap__clear(&entries);
	free(sorted);
}

static void add_counters(void *into, const void *from, const struct counter_field *field)
{
	for (; field->key; field++)
		add_to(counter_at(into, field->offset), *counter_at(from, field->offset));
}

void profile__merge(struct profile *into, const struct profile *from)
{
	struct copier copier = { .from = from, .into = into, .shift_ns = align_clocks(into, from) };

	diagnostics__merge(into, from);
	into->has_intervals &= from->has_intervals;
	merge_processes(into, &copier);
	history__coarsen(into);
	add_to(&into->duration_ns, from->duration_ns);
	add_to(&into->recordings, from->recordings);
	add_to(&into->timeline.dropped, from->timeline.dropped);
	into->timeline.complete_from_ns = 0;
	into->is_filtered |= from->is_filtered;
	add_counters(&into->lost, &from->lost, loss_fields);
	add_counters(&into->overhead, &from->overhead, overhead_fields);
	copier__clear(&copier);
}
