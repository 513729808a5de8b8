#include "agent/views.h"

#include <math.h>

#include "profile/diagnose.h"
#include "profile/live.h"
#include "profile/sites.h"
#include "target/selector.h"

/* With the meters' stacks, that is below Pyroscope's limit on samples. */
#define MAX_LIVE_SITES 1000

struct viewer {
	const struct books *books;
	const struct view_query *query;
	struct profile *view;
	struct copier from_books;
	struct copier from_tracer;
	double least_live_bytes; /* for a stack of its own */
	uint64_t *fingerprints;	 /* of the books' stacks, once they are needed */
};

static bool is_wanted(const struct viewer *viewer, const struct profile *profile,
		      const struct process_profile *entry)
{
	const char *comm = viewer->query->comm;

	return !comm || comm_matches(comm, profile__text(profile, entry->comm));
}

static double sum_of(const struct site_table *table, bool objects)
{
	double sum = 0;

	vec_for_each(weight, &table->weights)
		sum += objects ? weight->objects : weight->amount;
	return sum;
}

/* For a part of the total, whose range is in proportion. */
static void set_bytes(struct heap_profile *heap, double bytes)
{
	heap->bytes_low *= bytes / fmax(heap->bytes, 1);
	heap->bytes_high *= bytes / fmax(heap->bytes, 1);
	heap->bytes = bytes;
}

/* Readers fit the sites to the totals, which must then leave them as they are. */
static void take_totals_from_sites(struct heap_profile *heap)
{
	set_bytes(heap, sum_of(&heap->sites, false));
	heap->objects = sum_of(&heap->sites, true);
}

/* The service's names and times, with that heap alone. */
static struct process_profile shell_of(const struct service *service, struct heap_profile **heap)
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

static struct site_table with_earlier_values(struct viewer *viewer, const struct meter *meter)
{
	struct site_iter sites = site_table__sites(&meter->heap.sites);
	struct site_table sums = { 0 };
	struct site site;

	if (!viewer->fingerprints)
		viewer->fingerprints = fingerprint_stacks(viewer->books->profile);
	while (site_iter__next(&sites, &site)) {
		const struct weight *earlier =
			attic__find(&meter->attic, viewer->fingerprints[site.stack]);

		site_table__add(&sums, NULL, site.stack, site.weight);
		if (earlier)
			site_table__add(&sums, NULL, site.stack, *earlier);
	}
	return sums;
}

static void view_meter(struct viewer *viewer, const struct service *service,
		       const struct meter *meter)
{
	struct heap_profile heap = meter->heap, *pointer = &heap;
	struct process_profile shell = shell_of(service, &pointer);
	bool has_past = meter->attic.weights.count && !viewer->query->is_for_difference;

	if (has_past)
		heap.sites = with_earlier_values(viewer, meter);
	take_totals_from_sites(&heap);
	if (meter->has_only_shares)
		heap.bytes = heap.objects = NAN;
	process_profile__copy(&shell, &viewer->from_books);
	if (has_past)
		site_table__clear(&heap.sites);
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
	struct process_profile shell = shell_of(service, NULL), *entry = NULL;

	hashmap_for_each(item, &viewer->books->accounts) {
		const struct account *account = item->pointer;

		if (account->service != service)
			continue;
		vec_for_each(heap, &account->process->heaps) {
			if (!(*heap)->live || (*heap)->live->given_up_ns)
				continue;
			entry = entry ?: process_profile__copy(&shell, &viewer->from_books);
			add_live(viewer, entry, *heap);
		}
	}
}

/* A profile has no way to leave a value out, so its comments say which are not to be believed. */
static void note_absences(struct viewer *viewer, const struct service *service,
			  const struct allocator *allocator)
{
	const struct profile *names = viewer->books->profile;
	const char *runtime = profile__text(names, allocator->runtime);
	const char *comm = profile__text(names, service->entry->comm);

	if (allocator->why_absent[FIGURE_BYTES])
		diagnose_allocated_unknown(about_runtime(viewer->view, 0, runtime), comm,
					   allocator->why_absent[FIGURE_BYTES]);
	if (allocator->why_absent[FIGURE_LIVE])
		diagnose_live_incomplete(about_runtime(viewer->view, 0, runtime), comm);
}

static void view_samples(struct viewer *viewer, const struct service *service)
{
	if (!service__is_current(service, viewer->books))
		return;
	vec_for_each(meter, &service->meters)
		view_meter(viewer, service, *meter);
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
		struct pause_record record = pause_record__copy(worst, entry, &viewer->from_books);

		process_profile__rank_pause(entry, &record);
		timeline__add(timeline, &record);
	}
	vec_for_each(latest, &service->latest.recent) {
		struct pause_record record = pause_record__copy(latest, entry, &viewer->from_books);

		if (is_among_worst(service, latest))
			continue;
		timeline__add(timeline, &record);
		kept++;
	}
	vec_for_each(kind, &entry->pauses)
		all += (*kind)->lengths.count;
	timeline->dropped += all - kept;
}

/* The bytes of the stacks that were dropped must not be put down to those that are left. */
static void add_stacks(struct viewer *viewer, struct heap_profile *heap, const struct meter *meter)
{
	struct site_table all = with_earlier_values(viewer, meter);
	struct site_iter sites = site_table__sites(&all);
	struct weight dropped = { .amount = sum_of(&meter->heap.sites, false) - sum_of(&all, false),
				  .objects =
					  sum_of(&meter->heap.sites, true) - sum_of(&all, true) };
	struct site site;

	while (site_iter__next(&sites, &site))
		site_table__add(&heap->sites, viewer->view,
				copier__stack(&viewer->from_books, site.stack), site.weight);
	vec_for_each(weight, &meter->attic.weights) {
		dropped.amount += weight->amount;
		dropped.objects += weight->objects;
	}
	if (dropped.amount >= 1)
		site_table__add(&heap->sites, viewer->view, STACK_OVERFLOW, dropped);
	site_table__clear(&all);
}

/* The totals are the processes' own, and the stacks are the meters'. */
static void view_heaps(struct viewer *viewer, const struct service *service,
		       struct process_profile *entry)
{
	struct process_profile *sum = process_profile__new(STRING_NONE);

	if (service->departed->instances)
		process_profile__absorb(sum, service->departed, &viewer->from_books);
	sum->memory = (struct memory_use){ 0 };
	hashmap_for_each(item, &viewer->books->accounts) {
		const struct account *account = item->pointer;

		if (account->service == service)
			account__add_totals(account, &viewer->from_tracer, sum, true);
	}
	vec_for_each(heap, &sum->heaps) {
		site_table__clear(&(*heap)->sites);
		vec_push(&entry->heaps, *heap);
	}
	sum->heaps.count = 0;
	entry->memory = sum->memory;
	process_profile__free(sum);
	vec_for_each(meter, &service->meters) {
		uint32_t runtime = copier__string(&viewer->from_books, (*meter)->heap.runtime);

		add_stacks(viewer, process_profile__heap(entry, runtime), *meter);
	}
}

static void view_service(struct viewer *viewer, const struct service *service)
{
	struct process_profile *entry = process_profile__copy(service->entry, &viewer->from_books);

	entry->stopped_ns = service->stopped_ns;
	entry->coverage.worst = service->crowding;
	view_single_pauses(viewer, service, entry);
	view_heaps(viewer, service, entry);
}

static void view_process(struct viewer *viewer)
{
	const struct profile *traced = viewer->from_tracer.from;

	vec_for_each(process, &traced->processes) {
		struct process_profile *entry;

		if ((*process)->pid != viewer->query->pid || (*process)->end_ns ||
		    !is_wanted(viewer, traced, *process))
			continue;
		entry = process_profile__copy(*process, &viewer->from_tracer);
		vec_for_each(record, &entry->longest)
			timeline__add(&viewer->view->timeline, record);
		vec_for_each(kind, &entry->pauses)
			viewer->view->timeline.dropped += (*kind)->lengths.count;
		viewer->view->timeline.dropped -= entry->longest.count;
	}
}

struct profile *books__view(const struct books *books, const struct view_query *query)
{
	struct profile *view = profile__new_with(&reading_limits);
	struct viewer viewer = { .books = books,
				 .query = query,
				 .view = view,
				 .from_books = { .from = books->profile, .into = view },
				 .from_tracer = { .from = books->copier.from, .into = view } };

	copier__heading(&viewer.from_tracer);
	/* Entries that are still traced end where the profile does. */
	books->profile->start_ns = view->start_ns;
	books->profile->duration_ns = view->duration_ns;
	vec_for_each(process, &books->copier.from->processes)
		viewer.least_live_bytes +=
			fmax(process_profile__live_bytes(*process), 0) / MAX_LIVE_SITES;
	if (query->pid)
		view_process(&viewer);
	vec_for_each(service, &books->services) {
		if (query->pid || !is_wanted(&viewer, books->profile, (*service)->entry))
			continue;
		if (query->kind == VIEW_SAMPLES)
			view_samples(&viewer, *service);
		else
			view_service(&viewer, *service);
	}
	copier__clear(&viewer.from_books);
	copier__clear(&viewer.from_tracer);
	free(viewer.fingerprints);
	return view;
}

static bool is_same_text(const struct copier *copier, uint32_t from, uint32_t into)
{
	return !strcmp(profile__text(copier->from, from), profile__text(copier->into, into));
}

static bool is_same_entry(const struct copier *copier, const struct process_profile *from,
			  const struct process_profile *into)
{
	bool same = from->pid == into->pid && from->start_ns == into->start_ns &&
		    is_same_text(copier, from->comm, into->comm);

	for (int i = 0; same && i < WHERE_COUNT; i++)
		same = is_same_text(copier, from->where.names[i], into->where.names[i]);
	return same;
}

static void subtract_heap(struct copier *copier, struct heap_profile *heap,
			  const struct heap_profile *before, bool is_meter)
{
	struct site_iter sites = site_table__sites(&before->sites);
	struct site site;

	while (site_iter__next(&sites, &site)) {
		bool is_whole;
		struct weight *weight = site_table__find(
			&heap->sites, copier__known_part(copier, site.stack, &is_whole));

		if (!is_whole || !weight)
			continue;
		weight->amount = fmax(weight->amount - site.weight.amount, 0);
		weight->objects = fmax(weight->objects - site.weight.objects, 0);
		weight->variance = fmax(weight->variance - site.weight.variance, 0);
		weight->samples -= MIN(weight->samples, site.weight.samples);
	}
	heap->samples -= MIN(heap->samples, before->samples);
	heap->windows -= MIN(heap->windows, before->windows);
	heap->effective_samples = 0;
	heap->coverage = NAN;
	/* A meter's sites may have been pruned meanwhile, and a process's fitted afresh. */
	if (is_meter && !isnan(heap->bytes)) {
		take_totals_from_sites(heap);
	} else if (heap->bytes >= before->bytes) {
		set_bytes(heap, heap->bytes - before->bytes);
		heap->objects -= fmin(before->objects, heap->objects);
	} else {
		/* Either was not known, or the estimate fell. */
		heap->bytes = heap->objects = heap->bytes_high = NAN;
		heap->bytes_low = 0;
	}
}

static void subtract_entry(struct copier *copier, struct process_profile *entry,
			   const struct process_profile *before)
{
	vec_for_each(old, &before->heaps) {
		vec_for_each(heap, &entry->heaps) {
			/* A process's own heap may change its method; a meter's is its identity. */
			bool is_other_meter = !entry->runtimes.count &&
					      ((*heap)->method != (*old)->method ||
					       (*heap)->estimated != (*old)->estimated ||
					       !isnan((*heap)->bytes) != !isnan((*old)->bytes));

			if (!is_other_meter &&
			    is_same_text(copier, (*old)->runtime, (*heap)->runtime))
				subtract_heap(copier, *heap, *old, !entry->runtimes.count);
		}
	}
}

void view__subtract(struct profile *view, const struct profile *before)
{
	struct copier copier = { .from = before, .into = view };

	vec_for_each(old, &before->processes) {
		vec_for_each(entry, &view->processes) {
			if (is_same_entry(&copier, *old, *entry))
				subtract_entry(&copier, *entry, *old);
		}
	}
	view->start_ns += before->duration_ns;
	view->start_unix_ns += before->duration_ns;
	view->duration_ns -= before->duration_ns;
	copier__clear(&copier);
}
