#include "digest/metric.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "digest/caveats.h"
#include "profile/censuses.h"
#include "profile/live.h"

static void bound(struct source *source, struct range total)
{
	if (!(total.value > 0)) {
		source->unseen = fmax(total.high, 0);
		return;
	}
	source->below = fmin(fmax(1 - total.low / total.value, 0), 1);
	source->above = isnan(total.high) ? INFINITY : fmax(total.high / total.value - 1, 0);
}

static struct source source_of(const struct process_profile *process,
			       const struct heap_profile *heap, enum unit unit)
{
	struct source source = { process, heap->runtime,
				 heap->estimated ? CERTAINTY_ESTIMATED : CERTAINTY_COUNTED,
				 heap_profile__sites(heap), .progress = &heap->allocated };
	struct range total = heap_profile__total(heap);

	bound(&source, total);
	if (isnan(unit == UNIT_OBJECTS ? heap->objects : heap->bytes)) {
		source.certainty = CERTAINTY_SHARES_ONLY;
		source.below = 1;
		source.above = INFINITY;
	} else if (unit == UNIT_OBJECTS && (heap->estimated || heap->method == METHOD_REFILL)) {
		/* Nothing counted these objects, so they have the error of their samples too. */
		struct site_sum all = site_iter__sum(source.sites, true);
		struct source sampled = { 0 };

		bound(&sampled, sum_range(all.sampled, all.variance, all.heaviest, LIKELY_ERRORS));
		source.below = fmin(hypot(source.below, sampled.below), 1);
		source.above = hypot(source.above, sampled.above);
	}
	return source;
}

double source__total(const struct source *source, enum unit unit)
{
	struct site_sum all = site_iter__sum(source->sites, unit == UNIT_OBJECTS);

	return site_sum__value(&all);
}

static void find_allocations(const struct process_profile *process, enum unit unit,
			     source_list *sources)
{
	vec_for_each(heap, &process->heaps)
		vec_push(sources, source_of(process, *heap, unit));
}

static struct source live_source(const struct process_profile *process,
				 const struct heap_profile *heap, enum unit unit)
{
	const struct live_profile *live = heap->live;
	double error = 2 * live->bytes_error;
	struct source source = { process, heap->runtime,
				 error > 0 ? CERTAINTY_ESTIMATED : CERTAINTY_COUNTED,
				 .sites = site_table__sites(&live->tables[LIVE_NOW]) };
	struct site_sum all = site_iter__sum(source.sites, true);

	bound(&source,
	      unit == UNIT_OBJECTS
		      ? sum_range(all.sampled, all.variance, all.heaviest, LIKELY_ERRORS)
		      : (struct range){ live->bytes, live->bytes - error, live->bytes + error });
	return source;
}

static void find_live(const struct process_profile *process, enum unit unit, source_list *sources)
{
	const struct census *census = process_profile__current_census(process);

	if (census)
		vec_push(sources,
			 (struct source){ process, census->runtime, CERTAINTY_COUNTED,
					  site_table__sites(&census->sites), .is_census = true });
	vec_for_each(heap, &process->heaps) {
		if ((*heap)->live)
			vec_push(sources, live_source(process, *heap, unit));
	}
}

static void find_faults(const struct process_profile *process, enum unit unit, source_list *sources)
{
	if (process->faults)
		vec_push(sources, source_of(process, &process->faults->touched, unit));
}

static void find_pauses(const struct process_profile *process,
			enum unit unit __attribute__((unused)), source_list *sources)
{
	vec_for_each(kind, &process->pauses) {
		if ((*kind)->is_gc)
			vec_push(sources,
				 (struct source){ process, (*kind)->runtime, CERTAINTY_COUNTED,
						  .sites = pause_profile__sites(*kind) });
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
	[METRIC_FAULT_BYTES] = { "fault-bytes", "New memory", UNIT_BYTES, find_faults,
				 caveats__why_no_faults,
				 .pprof_types = { "fault_pages", "fault_space" } },
	[METRIC_PAUSE_TIME] = { "pause-time", "GC pause time", UNIT_NANOSECONDS, find_pauses,
				caveats__why_no_pauses, .pprof_types = { "pauses", "pause_time" } },
};

const struct metric_info *metric__info(enum metric metric)
{
	return &metrics[metric ?: METRIC_ALLOC_BYTES];
}

enum metric metric__choose(enum metric asked, const struct profile *profile)
{
	return asked == METRIC_DEFAULT && profile__is_census(profile) ? METRIC_LIVE_BYTES : asked;
}

int parse_metric(const char *text, enum metric *metric, struct error *error)
{
	char names[128] = "";

	for (size_t i = METRIC_ALLOC_BYTES; i < ARRAY_SIZE(metrics); i++) {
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
