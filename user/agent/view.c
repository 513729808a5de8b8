#include "agent/view.h"

#include <math.h>

#include "profile/diagnose.h"
#include "profile/live.h"
#include "profile/sites.h"

/* With the series' stacks, that is below Pyroscope's limit on samples. */
#define MAX_LIVE_SITES 1000

struct viewer {
	const struct counters *counters;
	struct profile *view;
	struct copier from_counters;
	struct copier from_tracer;
	double least_live_bytes; /* for a stack of its own */
};

/* The service's names and times, with that heap alone. */
static struct process_profile outline_of(const struct service *service, struct heap_profile **heap)
{
	return (struct process_profile){ .pid = service->entry->pid,
					 .comm = service->entry->comm,
					 .where = service->entry->where,
					 .start_ns = service->entry->start_ns,
					 .end_ns = service->entry->end_ns,
					 .throttled_ns = NAN,
					 .instances = 1,
					 .heaps = { heap, heap != NULL, 0 } };
}

/* Readers fit the sites to the totals, which must then leave them as they are. */
static void view_series(struct viewer *viewer, const struct service *service,
			const struct series *series)
{
	struct heap_profile heap = series->heap, *pointer = &heap;
	struct process_profile outline = outline_of(service, &pointer);
	struct weight sum = { 0 };

	vec_for_each(weight, &heap.sites.weights)
		weight__add(&sum, *weight);
	heap.bytes_low *= sum.amount / fmax(heap.bytes, 1);
	heap.bytes_high *= sum.amount / fmax(heap.bytes, 1);
	heap.bytes = series->has_only_shares ? NAN : sum.amount;
	heap.objects = series->has_only_shares ? NAN : sum.objects;
	if (sum.amount > 0)
		process_profile__copy(&outline, &viewer->from_counters);
}

static void add_live_sites(struct viewer *viewer, struct live_profile *into,
			   const struct live_profile *from)
{
	struct site_iter sites = site_table__sites(&from->tables[LIVE_NOW]);
	struct frame rest = { .name = profile__label(viewer->view, FOLDED_FRAME_NAME) };
	uint32_t folded =
		profile__push_frame(viewer->view, STACK_NONE, profile__frame(viewer->view, &rest));
	struct site site;

	while (site_iter__next(&sites, &site))
		site_table__add(&into->tables[LIVE_NOW], NULL,
				site.weight.amount < viewer->least_live_bytes
					? folded
					: copier__stack(&viewer->from_tracer, site.stack),
				site.weight);
}

static void add_live(struct viewer *viewer, struct process_profile *entry,
		     const struct heap_profile *heap)
{
	struct live_profile *live = heap_profile__live(
		process_profile__heap(entry, copier__string(&viewer->from_tracer, heap->runtime)));

	live->bytes += heap->live->bytes;
	live->objects += heap->live->objects;
	live->unfollowed_bytes += heap->live->unfollowed_bytes;
	live->bytes_error = hypot(live->bytes_error, heap->live->bytes_error);
	add_live_sites(viewer, live, heap->live);
}

/* Of the service's running processes. */
static void view_live(struct viewer *viewer, const struct service *service)
{
	struct process_profile outline = outline_of(service, NULL), *entry = NULL;

	hashmap_for_each(item, &viewer->counters->members) {
		const struct member *member = item->pointer;

		if (member->service != service)
			continue;
		vec_for_each(heap, &member->process->heaps) {
			if (!(*heap)->live || (*heap)->live->given_up_ns)
				continue;
			entry = entry ?: process_profile__copy(&outline, &viewer->from_counters);
			add_live(viewer, entry, *heap);
		}
	}
}

/* A profile has no way to leave a value out, so its comments say which are not to be believed. */
static void note_absences(struct viewer *viewer, const struct service *service,
			  const struct allocator *allocator)
{
	const struct profile *names = viewer->counters->profile;
	const char *runtime = profile__text(names, allocator->runtime);
	const char *comm = profile__text(names, service->entry->comm);

	if (allocator->why_absent[TOTAL_BYTES])
		diagnose_allocated_unknown(about_runtime(viewer->view, 0, runtime), comm,
					   allocator->why_absent[TOTAL_BYTES]);
	if (allocator->why_no_live)
		diagnose_live_incomplete(about_runtime(viewer->view, 0, runtime), comm);
}

static void view_samples(struct viewer *viewer, const struct service *service)
{
	if (!service__is_current(service, viewer->counters))
		return;
	vec_for_each(series, &service->series)
		view_series(viewer, service, *series);
	if (viewer->least_live_bytes > 0)
		view_live(viewer, service);
	vec_for_each(allocator, &service->allocators)
		note_absences(viewer, service, allocator);
}

static bool is_among_worst(const struct service *service, const struct pause_record *record)
{
	vec_for_each(worst, &service->worst) {
		if (worst->start_ns == record->start_ns && worst->kind == record->kind)
			return true;
	}
	return false;
}

static void view_single_pauses(struct viewer *viewer, const struct service *service,
			       struct process_profile *entry)
{
	struct timeline *timeline = &viewer->view->timeline;
	uint64_t all = 0, kept = service->worst.count;

	entry->longest.count = 0;
	vec_for_each(worst, &service->worst) {
		struct pause_record record =
			pause_record__copy(worst, entry, &viewer->from_counters);

		process_profile__rank_pause(entry, &record);
		timeline__add(timeline, &record);
	}
	vec_for_each(latest, &service->latest.recent) {
		struct pause_record record =
			pause_record__copy(latest, entry, &viewer->from_counters);

		if (is_among_worst(service, latest))
			continue;
		timeline__add(timeline, &record);
		kept++;
	}
	vec_for_each(kind, &entry->pauses)
		all += (*kind)->lengths.count;
	timeline->dropped += all - kept;
}

/* The bytes of the stacks that were pruned must not be put down to those that are left. */
static void add_stacks(struct viewer *viewer, struct heap_profile *heap,
		       const struct series *series)
{
	struct site_iter sites = site_table__sites(&series->heap.sites);
	struct weight pruned = { 0 };
	struct site site;

	while (site_iter__next(&sites, &site)) {
		if (site.weight.amount > 0)
			site_table__add(&heap->sites, viewer->view,
					copier__stack(&viewer->from_counters, site.stack),
					site.weight);
	}
	vec_for_each(weight, &series->pruned)
		weight__add(&pruned, (struct weight){ .amount = weight->amount,
						      .objects = weight->objects });
	if (pruned.amount > 0)
		site_table__add(&heap->sites, viewer->view, STACK_OVERFLOW, pruned);
}

/* With the totals as now estimated: a recording need not agree with an earlier one. */
static void view_heaps(struct viewer *viewer, const struct service *service,
		       struct process_profile *entry)
{
	struct process_profile *sum = process_profile__new(STRING_NONE);

	if (service->departed->instances)
		process_profile__absorb(sum, service->departed, &viewer->from_counters);
	hashmap_for_each(item, &viewer->counters->members) {
		const struct member *member = item->pointer;

		if (member->service == service)
			member__add_totals(member, sum, &viewer->from_tracer, true);
	}
	vec_for_each(heap, &sum->heaps) {
		site_table__clear(&(*heap)->sites);
		vec_push(&entry->heaps, *heap);
	}
	sum->heaps.count = 0;
	entry->memory = sum->memory;
	process_profile__free(sum);
	vec_for_each(series, &service->series) {
		uint32_t runtime = copier__string(&viewer->from_counters, (*series)->heap.runtime);

		add_stacks(viewer, process_profile__heap(entry, runtime), *series);
	}
}

static void view_service(struct viewer *viewer, const struct service *service)
{
	struct process_profile *entry =
		process_profile__copy(service->entry, &viewer->from_counters);

	entry->stopped_ns = service->stopped_ns;
	if (entry->instances > 1)
		entry->stopped.worst = service->worst_stops;
	view_single_pauses(viewer, service, entry);
	view_heaps(viewer, service, entry);
}

static void view_process(struct viewer *viewer, const struct process_profile *process)
{
	struct process_profile *entry = process_profile__copy(process, &viewer->from_tracer);

	vec_for_each(record, &entry->longest)
		timeline__add(&viewer->view->timeline, record);
	vec_for_each(kind, &entry->pauses)
		viewer->view->timeline.dropped += (*kind)->lengths.count;
	viewer->view->timeline.dropped -= entry->longest.count;
}

static void subtract(void *now, const void *before, const struct counter_field *field)
{
	for (; field->key; field++)
		*counter_at(now, field->offset) -=
			MIN(*counter_at(before, field->offset), *counter_at(now, field->offset));
}

/* Of the time since the counters were opened. */
static void view_heading(struct profile *view, const struct counters *counters)
{
	const struct profile *traced = counters->copier.from;

	view->start_ns = counters->opened_ns ?: traced->start_ns;
	view->start_unix_ns = traced->start_unix_ns + view->start_ns - traced->start_ns;
	view->duration_ns = now_ns() - view->start_ns;
	view->lost = traced->lost;
	view->overhead = traced->overhead;
	subtract(&view->lost, &counters->lost_before, loss_fields);
	subtract(&view->overhead, &counters->overhead_before, overhead_fields);
	/* The diagnostics are all there, so the count of their blind spots stays. */
	view->lost.blind_spots = traced->lost.blind_spots;
	diagnostics__merge(view, traced);
}

struct profile *counters__view(const struct counters *counters, enum view_kind kind,
			       const struct query *query)
{
	const struct profile *traced = counters->copier.from;
	struct profile *view = profile__new_with(&reading_limits);
	struct viewer viewer = { .counters = counters,
				 .view = view,
				 .from_counters = { .from = counters->profile, .into = view },
				 .from_tracer = { .from = traced, .into = view } };
	bool is_from_tracer = query->pid && !counters->opened_ns;

	view_heading(view, counters);
	/* Entries that are still traced end where the profile does. */
	counters->profile->start_ns = view->start_ns;
	counters->profile->duration_ns = view->duration_ns;
	vec_for_each(process, &traced->processes) {
		viewer.least_live_bytes +=
			fmax(process_profile__live_bytes(*process), 0) / MAX_LIVE_SITES;
		if (is_from_tracer && !(*process)->end_ns &&
		    query__matches(query, traced, *process))
			view_process(&viewer, *process);
	}
	vec_for_each(service, &counters->services) {
		/* A window has counted only what was selected. */
		if (is_from_tracer ||
		    (!counters->opened_ns &&
		     !query__matches(query, counters->profile, (*service)->entry)))
			continue;
		if (kind == VIEW_SAMPLES)
			view_samples(&viewer, *service);
		else
			view_service(&viewer, *service);
	}
	copier__clear(&viewer.from_counters);
	copier__clear(&viewer.from_tracer);
	return view;
}
