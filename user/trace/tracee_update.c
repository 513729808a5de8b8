/* A tracee's figures: its CPU time, its memory, and the totals of its heaps. */
#include <math.h>

#include "profile/interval.h"
#include "target/cgroup.h"
#include "trace/collector.h"
#include "trace/evidence.h"
#include "trace/faults.h"
#include "trace/heap.h"
#include "trace/tracee.h"
#include "util/clock.h"

/* Most of a host's processes sleep. One that has for this long is looked at this seldom. */
#define ASLEEP_NS NS_PER_S
/* Reading the sizes of a host's busy processes more often would be a tenth of gctrace's work. */
#define HOST_POINT_SPACING_NS NS_PER_S
/* Samples mostly have their names well within this. */
#define NAMING_LAG_NS (50 * NS_PER_MS)

/* It cannot be read once the process has ended, so the last reading has to do. */
static void note_memory_use(struct tracee *tracee, double rss)
{
	struct memory_use *memory = &tracee->profile->memory;

	if (!rss || !tracee->session->options->live)
		return;
	if (!tracee->first_rss) {
		tracee->first_rss = rss;
		memory->limit = cgroup__memory_limit(tracee->process.tid);
	} else {
		memory->first_rss = tracee->first_rss;
		memory->last_rss = rss;
	}
}

void tracee__measure_memory(struct tracee *tracee)
{
	if (tracee->session->options->live)
		note_memory_use(tracee, (double)process__resident_size(&tracee->process));
}

/* Returns all that it has used since the last call, or NAN if its clock is gone. */
static double measure_cpu(struct tracee *tracee)
{
	uint64_t reading = process__cpu_ns(&tracee->process);
	uint64_t clock = MAX(reading, tracee->cpu_clock_ns);
	uint64_t used = clock - tracee->cpu_clock_ns;
	double in_traps = fmin(tracee->probe_ns, (double)used);

	tracee->cpu_clock_ns = clock;
	if (used)
		tracee->active_ns = tracee->updated_ns;
	tracee->profile->cpu_ns += used;
	tracee->session->profile->overhead.target_ns += used;
	tracee->work_ns = (double)used - in_traps;
	/*
	 * The clock moves in ticks, so some may show only next time; more than that was
	 * misjudged.
	 */
	tracee->probe_ns = fmin(tracee->probe_ns - in_traps, 10.0 * NS_PER_MS);
	return reading ? (double)used : NAN;
}

uint64_t tracee__take_reaped_cpu(struct tracee *tracee)
{
	uint64_t before = tracee->reaped_cpu_ns;

	if (tracee->is_target && tracee->process.pidfd >= 0)
		tracee->reaped_cpu_ns = MAX(process__reaped_cpu_ns(&tracee->process), before);
	return tracee->reaped_cpu_ns - before;
}

static void add_part(struct heap_profile *entry, const struct heap_profile *part)
{
	heap_profile__pool_samples(entry, part->effective_samples, heap_profile__level(part));
	entry->estimated |= part->estimated;
	entry->method = MAX(entry->method, part->method);
	entry->bytes += part->bytes;
	entry->objects += part->objects;
	entry->bytes_low += part->bytes_low;
	entry->bytes_high += part->bytes_high;
	entry->windows += part->windows;
	burst_sums__add(&entry->bursts, &part->bursts, 1);
	entry->coverage = fmin(entry->coverage, part->coverage);
}

static void publish_totals(struct tracee *tracee)
{
	vec_for_each(heap, &tracee->heaps) {
		struct heap_profile *entry = (*heap)->profile;

		entry->bytes = entry->objects = entry->bytes_low = entry->bytes_high = 0;
		entry->effective_samples = entry->pooled_bytes = 0;
		entry->bursts = (struct burst_sums){ 0 };
		entry->windows = 0;
		entry->coverage = 1;
		entry->estimated = false;
		entry->method = METHOD_EVERY_CALL;
	}
	vec_for_each(heap, &tracee->heaps)
		add_part((*heap)->profile, &(*heap)->totals);
	/* It may share its entry with a heap that works. */
	vec_for_each(instance, &tracee->instances) {
		struct heap_profile *entry = (*instance)->unprobed;

		if (entry)
			entry->bytes = entry->objects = entry->bytes_high = entry->coverage = NAN;
	}
}

/* An interpreter keeps its small objects in memory of its own, which malloc's figures lack. */
static void note_unseen_objects(struct tracee *tracee)
{
	const struct runtime *language = tracee->language ? tracee->language->plan->runtime : NULL;
	struct session *session = tracee->session;

	if (!language || !language->unseen_by_malloc)
		return;
	vec_for_each(heap, &tracee->heaps) {
		if ((*heap)->profile->leaves_out ||
		    (*heap)->probes.plan->runtime->kind == RUNTIME_USER_DEFINED)
			continue;
		(*heap)->profile->leaves_out =
			profile__label(session->profile, language->unseen_by_malloc);
		diagnose_only_malloc(tracee__about(tracee), language->unseen_by_malloc);
	}
}

/* A process that has not run has nothing new to show. */
static bool is_due_for_point(const struct tracee *tracee, uint64_t now)
{
	const time_series *rss = &tracee->profile->rss;

	if (tracee->ended || (rss->count && !tracee->work_ns) || !series__is_due(rss, now))
		return false;
	return !tracee->session->is_host_wide || !rss->count ||
	       now >= vec_last(rss)->time_ns + HOST_POINT_SPACING_NS;
}

static void extend_series(struct tracee *tracee)
{
	double rss = (double)process__resident_size(&tracee->process);
	uint64_t now = now_ns();

	note_memory_use(tracee, rss);
	if (rss)
		series__add(&tracee->profile->rss, now, rss);
	vec_for_each(heap, &tracee->profile->heaps) {
		if ((*heap)->method != METHOD_BURST && !isnan((*heap)->bytes))
			series__add(&(*heap)->allocated, now, (*heap)->bytes);
	}
}

static bool was_hit(const struct probes *probes)
{
	return READ_ONCE(probes->channel->traps) != probes->collected.traps;
}

bool tracee__is_asleep(const struct tracee *tracee, uint64_t now)
{
	if (!tracee->session->is_host_wide || tracee->ended ||
	    now < tracee->active_ns + ASLEEP_NS || now >= tracee->updated_ns + ASLEEP_NS)
		return false;
	vec_for_each(heap, &tracee->heaps) {
		if ((*heap)->duty.now == DUTY_ALWAYS && was_hit(&(*heap)->probes))
			return false;
	}
	vec_for_each(collector, &tracee->collectors) {
		if (was_hit(&(*collector)->probes))
			return false;
	}
	return true;
}

void tracee__update(struct tracee *tracee, uint64_t now)
{
	uint64_t wall_ns = tracee->stretch_ns = now - MIN(tracee->updated_ns, now);
	double used_ns;

	tracee->updated_ns = now;
	vec_for_each(collector, &tracee->collectors)
		collector__update(*collector, wall_ns);
	vec_for_each(heap, &tracee->heaps)
		heap__pay(*heap);
	if (tracee->faults)
		faults__update(tracee->faults, wall_ns);
	used_ns = measure_cpu(tracee);
	vec_for_each(heap, &tracee->heaps)
		heap__update(*heap, wall_ns, used_ns);
	vec_for_each(heap, &tracee->heaps)
		heap__work_out_totals(*heap);
	publish_totals(tracee);
	note_unseen_objects(tracee);
	if (is_due_for_point(tracee, now_ns()))
		extend_series(tracee);
	else
		tracee__measure_memory(tracee);
	evidence__update(tracee);
	/* The interval grows longer, rather than have its bytes and not their stacks. */
	if (!tracee->stacks ||
	    stack_queue__oldest_ns(tracee->stacks) > now - MIN(now, NAMING_LAG_NS))
		profile__cut_if_due(tracee->session->profile, tracee->profile, now);
}

void tracee__publish_stacks(struct tracee *tracee)
{
	vec_for_each(heap, &tracee->heaps)
		heap__publish_parts(*heap);
	evidence__publish(tracee);
	vec_for_each(heap, &tracee->heaps)
		heap__publish_live(*heap);
	profile__cut(tracee->session->profile, tracee->profile, now_ns(), CUT_ROUTINE);
}
