/* The running processes, and which of the counters their intervals go to. */
#include "agent/counters.h"

#include <math.h>

#include "target/selector.h"

#define KIB ((size_t)1 << 10)
#define PRUNE_EVERY_NS NS_PER_HOUR
#define CROWDED_PRUNE_EVERY_NS (10 * NS_PER_MINUTE)

/* With the limits in pruning.c, a profile stays below what Pyroscope accepts. */
static const struct profile_limits counter_limits = {
	.string_bytes = 1024 * KIB,
	.frames = 24 * KIB,
	.stacks = 320 * KIB,
	.sites = 16 * KIB, /* of pauses */
};

bool query__matches(const struct query *query, const struct profile *profile,
		    const struct process_profile *process)
{
	return (!query->pid || query->pid == process->pid) &&
	       (!query->comm || comm_matches(query->comm, profile__text(profile, process->comm)));
}

struct counters *counters__new(const struct counter_options *options, const struct profile *traced)
{
	struct counters *counters = xcalloc(1, sizeof(*counters));

	counters->options = *options;
	counters->profile = profile__new_with(&counter_limits);
	counters->copier = (struct copier){ .from = traced, .into = counters->profile };
	counters->pruned_ns = now_ns();
	return counters;
}

static void member__free(struct member *member)
{
	vec_free(&member->heaps);
	free(member);
}

void counters__free(struct counters *counters)
{
	if (!counters)
		return;
	vec_for_each(window, &counters->windows)
		counters__free(*window);
	vec_free(&counters->windows);
	hashmap_for_each(entry, &counters->members)
		member__free(entry->pointer);
	hashmap__clear(&counters->members);
	vec_for_each(service, &counters->services)
		service__free(*service);
	vec_free(&counters->services);
	copier__clear(&counters->copier);
	profile__free(counters->profile);
	free((char *)counters->query.comm);
	free(counters);
}

struct counters *counters__open_window(struct counters *counters, const struct query *query)
{
	const struct profile *traced = counters->copier.from;
	struct counters *window = counters__new(&counters->options, traced);

	window->options.expiry_ns = UINT64_MAX;
	window->options.by_pid |= query->pid != 0;
	window->query.pid = query->pid;
	window->query.comm = query->comm ? xstrdup(query->comm) : NULL;
	window->opened_ns = now_ns();
	window->lost_before = traced->lost;
	window->overhead_before = traced->overhead;
	vec_push(&counters->windows, window);
	return window;
}

void counters__close_window(struct counters *counters, struct counters *window)
{
	for (size_t i = counters->windows.count; i--;) {
		if (counters->windows.items[i] == window)
			vec_remove(&counters->windows, i);
	}
	counters__free(window);
}

void counters__forget_numbers(struct counters *counters)
{
	copier__clear(&counters->copier);
	vec_for_each(window, &counters->windows)
		counters__forget_numbers(*window);
}

/* Most of a host's processes never pause or allocate, and need no series. */
static bool is_active(const struct process_profile *process)
{
	vec_for_each(heap, &process->heaps) {
		if ((*heap)->bytes > 0 || (*heap)->samples ||
		    (isnan((*heap)->bytes) && (process->cpu_ns || process->end_ns)))
			return true;
	}
	return process->pauses.count || process->has_unseen_pauses;
}

static struct member *join(struct counters *counters, const struct interval *interval)
{
	const struct process_profile *process = interval->process;
	struct service *service = counters__service_for(counters, interval);
	struct member *member = xmalloc(sizeof(*member));

	*member = (struct member){ process, service, .start_ns = interval->start_ns };
	hashmap__insert(&counters->members, (uintptr_t)process)->pointer = member;
	service->running++;
	service->entry->instances++;
	service->entry->end_ns = 0;
	service->entry->late_ns += process->start_ns >= counters->opened_ns ? process->late_ns : 0;
	return member;
}

/* For a heap of the member's. */
static struct allocator *allocator_of(struct counters *counters, const struct member *member,
				      size_t heap)
{
	uint32_t runtime = member->process->heaps.items[heap]->runtime;

	return service__allocator(member->service, copier__string(&counters->copier, runtime));
}

void member__add_totals(const struct member *member, struct process_profile *sum,
			struct copier *from_tracer, bool with_live)
{
	struct heap_profile *heaps = xcalloc(member->heaps.count + 1, sizeof(*heaps));
	struct process_profile part = { .start_ns = member->start_ns,
					.end_ns = MAX(member->end_ns, member->start_ns + 1),
					.throttled_ns = NAN,
					.instances = 1 };

	for (size_t i = 0; i < member->heaps.count; i++) {
		heaps[i] = heap_interval__totals(&member->heaps.items[i].sum,
						 member->process->heaps.items[i]);
		heaps[i].sites = (struct site_table){ 0 };
		heaps[i].allocated = (time_series){ 0 };
		heaps[i].live = with_live ? heaps[i].live : NULL;
		vec_push(&part.heaps, &heaps[i]);
	}
	if (with_live)
		part.memory = member->process->memory;
	process_profile__absorb(sum, &part, from_tracer);
	vec_free(&part.heaps);
	free(heaps);
}

/* That takes a walk over its recent pauses. It is of all its life, and so is not a window's. */
static void take_worst_stops(const struct counters *counters, struct member *member)
{
	if (member->has_paused && !counters->opened_ns)
		worst_stops__widen(&member->service->worst_stops,
				   process_profile__worst_stops(member->process));
	member->has_paused = false;
}

static void leave(struct counters *counters, struct member *member)
{
	struct service *service = member->service;

	take_worst_stops(counters, member);
	member__add_totals(member, service->departed, &counters->copier, false);
	for (size_t i = 0; i < member->heaps.count; i++)
		allocator__take_over_gaps(allocator_of(counters, member, i),
					  &member->heaps.items[i]);
	if (!--service->running)
		service->entry->end_ns = member->end_ns;
	hashmap__remove(&counters->members, (uintptr_t)member->process);
	member__free(member);
}

static void add_times(struct counters *counters, struct service *service,
		      const struct interval *interval)
{
	const struct process_profile *process = interval->process;
	struct copier *copier = &counters->copier;

	service->entry->traced_ns += interval->end_ns - interval->start_ns;
	service->entry->cpu_ns += interval->cpu_ns;
	service->entry->has_unseen_pauses |= process->has_unseen_pauses;
	service->stopped_ns += interval->stopped_ns;
	vec_for_each(runtime, &process->runtimes)
		process_profile__add_runtime(
			service->entry,
			(struct runtime_profile){ copier__string(copier, runtime->name),
						  copier__string(copier, runtime->version) });
}

static void add_heaps(struct counters *counters, struct member *member,
		      const struct interval *interval)
{
	for (size_t i = 0; i < interval->process->heaps.count; i++) {
		const struct heap_profile *heap = interval->process->heaps.items[i];
		struct allocator *allocator = allocator_of(counters, member, i);

		if (i == member->heaps.count)
			vec_push(&member->heaps, (struct member_heap){ 0 });
		if (heap->leaves_out)
			allocator->leaves_out = copier__string(&counters->copier, heap->leaves_out);
		if (!interval->heaps[i].end_ns)
			continue;
		allocator__add(allocator, &member->heaps.items[i], heap, &interval->heaps[i]);
		service__add_allocations(member->service, counters, heap, &interval->heaps[i]);
	}
}

void counters__add(struct counters *counters, const struct interval *interval)
{
	const struct process_profile *process = interval->process;
	struct member *member = hashmap__pointer(&counters->members, (uintptr_t)process);

	vec_for_each(window, &counters->windows)
		counters__add(*window, interval);
	if (!member && !(is_active(process) &&
			 query__matches(&counters->query, counters->copier.from, process)))
		return;
	member = member ?: join(counters, interval);
	member->end_ns = interval->end_ns;
	member->has_paused |= interval->stopped_ns > 0;
	add_times(counters, member->service, interval);
	vec_for_each(pause, &interval->pauses)
		service__add_pause(member->service, counters, pause);
	add_heaps(counters, member, interval);
	/* A process that renames itself goes on in another service. */
	if (interval->reason != CUT_ROUTINE)
		leave(counters, member);
}

void counters__update(struct counters *counters)
{
	vec_for_each(service, &counters->services) {
		(*service)->misses_pauses = false;
		(*service)->heap_after_gc = NAN;
		vec_for_each(allocator, &(*service)->allocators)
			allocator__begin_update(allocator);
	}
	hashmap_for_each(entry, &counters->members) {
		const struct member *member = entry->pointer;
		const struct process_profile *process = member->process;
		struct service *service = member->service;

		service->misses_pauses |= process->has_unseen_pauses;
		if (!isnan(process->heap_after_gc))
			service->heap_after_gc =
				fmax(service->heap_after_gc, 0) + process->heap_after_gc;
		for (size_t i = 0; i < member->heaps.count; i++)
			allocator__add_running(allocator_of(counters, member, i),
					       &member->heaps.items[i], process->heaps.items[i]);
	}
	counters__drop_expired(counters);
}

void counters__update_stacks(struct counters *counters)
{
	bool is_crowded = counters__fullness(counters) > CROWDED, is_window = counters->opened_ns;

	hashmap_for_each(entry, &counters->members)
		take_worst_stops(counters, entry->pointer);
	counters__update(counters);
	vec_for_each(service, &counters->services) {
		vec_for_each(series, &(*service)->series)
			series__update_stacks(*series, is_window || !(*service)->running);
	}
	if (!is_window &&
	    now_ns() - counters->pruned_ns > (is_crowded ? CROWDED_PRUNE_EVERY_NS : PRUNE_EVERY_NS))
		counters__prune(counters);
}
