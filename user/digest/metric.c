#include "digest/metric.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "digest/caveats.h"
#include "profile/censuses.h"

static void bound(struct stack_set *set, struct range total)
{
	if (!(total.value > 0)) {
		set->unseen = fmax(total.high, 0);
		return;
	}
	set->below = fmin(fmax(1 - total.low / total.value, 0), 1);
	set->above = isnan(total.high) ? INFINITY : fmax(total.high / total.value - 1, 0);
}

static struct stack_set set_of(const struct process_profile *process,
			       const struct heap_profile *heap, enum unit unit)
{
	struct stack_set set = { process,
				 heap->runtime,
				 heap->estimated ? CERTAINTY_ESTIMATED : CERTAINTY_COUNTED,
				 heap_profile__sites(heap),
				 .progress = &heap->allocated,
				 .bias = method_traits[heap->method].bias };
	struct range total = heap_profile__total(heap);

	bound(&set, total);
	if (isnan(unit == UNIT_OBJECTS ? heap->objects : heap->bytes)) {
		set.certainty = CERTAINTY_SHARES_ONLY;
		set.below = 1;
		set.above = INFINITY;
	} else if (unit == UNIT_OBJECTS &&
		   (heap->estimated || method_traits[heap->method].infers_objects)) {
		/* Nothing counted these objects, so they have the error of their samples too. */
		struct site_sum all = site_iter__sum(set.sites, true);
		struct stack_set sampled = { 0 };

		bound(&sampled, sum_range(all.sampled, all.variance, all.heaviest, LIKELY_ERRORS));
		set.below = fmin(hypot(set.below, sampled.below), 1);
		set.above = hypot(set.above, sampled.above);
	}
	return set;
}

double stack_set__total(const struct stack_set *set, enum unit unit)
{
	struct site_sum all = site_iter__sum(set->sites, unit == UNIT_OBJECTS);

	return site_sum__value(&all);
}

static void find_allocations(const struct metric_info *info, const struct process_profile *process,
			     stack_set_list *sets)
{
	for (size_t i = 0; i < process->heaps.count; i++) {
		vec_push(sets, set_of(process, process->heaps.items[i], info->unit));
		vec_last(sets)->place = i;
	}
}

static struct stack_set live_source(const struct metric_info *info,
				    const struct process_profile *process, size_t place)
{
	const struct heap_profile *heap = process->heaps.items[place];
	const struct live_profile *live = heap->live;
	double error = 2 * live->bytes_error;
	/* A rate of growth is fitted, so it is an estimate even where every block was seen. */
	bool is_estimate = error > 0 || info->live_table == LIVE_GROWTH;
	struct stack_set set = { process, heap->runtime,
				 is_estimate ? CERTAINTY_ESTIMATED : CERTAINTY_COUNTED,
				 site_table__sites(&live->tables[info->live_table]),
				 .place = place };

	if (info->unit == UNIT_OBJECTS) {
		struct site_sum all = site_iter__sum(set.sites, true);

		bound(&set, sum_range(all.sampled, all.variance, all.heaviest, LIKELY_ERRORS));
	} else if (info->live_table == LIVE_NOW) {
		bound(&set,
		      (struct range){ live->bytes, live->bytes - error, live->bytes + error });
	}
	return set;
}

static void find_live(const struct metric_info *info, const struct process_profile *process,
		      stack_set_list *sets)
{
	const struct census *census = process_profile__current_census(process);

	if (census && info->live_table == LIVE_NOW)
		vec_push(sets, (struct stack_set){ process, census->runtime, CERTAINTY_COUNTED,
						   site_table__sites(&census->sites),
						   .is_census = true });
	for (size_t i = 0; i < process->heaps.count; i++) {
		if (process->heaps.items[i]->live)
			vec_push(sets, live_source(info, process, i));
	}
}

static void find_faults(const struct metric_info *info, const struct process_profile *process,
			stack_set_list *sets)
{
	if (process->faults)
		vec_push(sets, set_of(process, &process->faults->touched, info->unit));
}

static void find_pauses(const struct metric_info *info __attribute__((unused)),
			const struct process_profile *process, stack_set_list *sets)
{
	size_t place = 0;

	vec_for_each(kind, &process->pauses) {
		if ((*kind)->is_gc)
			vec_push(sets,
				 (struct stack_set){ process, (*kind)->runtime, CERTAINTY_COUNTED,
						     pause_profile__sites(*kind),
						     .kind = (*kind)->kind, .place = place++ });
	}
}

static const struct metric_info metrics[] = {
	[METRIC_ALLOC_BYTES] = { "alloc-bytes", "Allocated bytes", UNIT_BYTES, find_allocations,
				 caveats__why_no_allocations,
				 .pprof_types = { "alloc_objects", "alloc_space" } },
	[METRIC_ALLOC_OBJECTS] = { "alloc-objects", "Allocated objects", UNIT_OBJECTS,
				   find_allocations, caveats__why_no_allocations,
				   .pprof_types = { "alloc_objects", "alloc_space" } },
	[METRIC_LIVE_BYTES] = { "live-bytes",
				"Live bytes",
				UNIT_BYTES,
				find_live,
				caveats__why_nothing_live,
				{ "inuse_objects", "inuse_space" },
				.is_level = true },
	[METRIC_LIVE_OBJECTS] = { "live-objects",
				  "Live objects",
				  UNIT_OBJECTS,
				  find_live,
				  caveats__why_nothing_live,
				  { "inuse_objects", "inuse_space" },
				  .is_level = true },
	[METRIC_FAULT_BYTES] = { "fault-bytes",
				 "New memory",
				 UNIT_BYTES,
				 find_faults,
				 caveats__why_no_faults,
				 { "fault_pages", "fault_space" },
				 .leaf_is_site = true },
	[METRIC_PAUSE_TIME] = { "pause-time", "GC pause time", UNIT_NANOSECONDS, find_pauses,
				caveats__why_no_pauses, .pprof_types = { "pauses", "pause_time" } },
	[METRIC_PEAK_BYTES] = { "peak-bytes", "Live bytes at the peak", UNIT_BYTES, find_live,
				.is_level = true, .live_table = LIVE_AT_PEAK },
	[METRIC_GROWTH] = { "growth", "Growth of suspected leaks", UNIT_BYTES, find_live,
			    .live_table = LIVE_GROWTH },
	[METRIC_CHURN] = { "churn", "Bytes freed within 10 ms", UNIT_BYTES, find_live,
			   .live_table = LIVE_CHURN },
};

const struct metric_info *metric__info(enum metric metric)
{
	return &metrics[metric ?: METRIC_ALLOC_BYTES];
}

void metric__find_sets(enum metric metric, const struct process_profile *process,
		       stack_set_list *sets)
{
	metric__info(metric)->find_sets(metric__info(metric), process, sets);
}

enum metric metric__choose(enum metric asked, const struct profile *profile)
{
	return asked == METRIC_DEFAULT && profile__is_census(profile) ? METRIC_LIVE_BYTES : asked;
}

enum metric metric__most_telling(const struct profile *profile)
{
	bool allocated = false, paused = false, touched = false;

	vec_for_each(process, &profile->processes) {
		vec_for_each(heap, &(*process)->heaps) {
			if ((*heap)->live && (*heap)->live->bytes > 0 &&
			    !(*heap)->live->given_up_ns)
				return METRIC_LIVE_BYTES;
			allocated |= (*heap)->bytes > 0 || (*heap)->samples;
		}
		paused |= (*process)->stopped_ns > 0;
		touched |= (*process)->faults && (*process)->faults->touched.bytes > 0;
	}
	if (allocated)
		return METRIC_ALLOC_BYTES;
	if (touched)
		return METRIC_FAULT_BYTES;
	return paused ? METRIC_PAUSE_TIME : METRIC_ALLOC_BYTES;
}

int parse_metric(const char *text, enum metric *metric, struct error *error)
{
	char names[128] = "";

	for (size_t i = METRIC_ALLOC_BYTES; i <= METRIC_PAUSE_TIME; i++) {
		if (!strcmp(text, metrics[i].name)) {
			*metric = (enum metric)i;
			return 0;
		}
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s",
			 *names ? ", " : "", metrics[i].name);
	}
	error__set(error, -EINVAL, "--metric: unknown metric '%.64s'", text);
	return error__cure(error, -EINVAL, "choose one of %s", names);
}
