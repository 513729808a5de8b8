#include "report/metric.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "profile/censuses.h"
#include "profile/live.h"
#include "report/caveats.h"

static void find_allocations(const struct process_profile *process, enum unit unit,
			     source_list *sources)
{
	vec_for_each(entry, &process->heaps) {
		const struct heap_profile *heap = *entry;
		enum certainty certainty =
			heap->estimated ? CERTAINTY_ESTIMATED : CERTAINTY_COUNTED;
		bool is_exact = !heap->estimated ||
				(unit == UNIT_BYTES && heap->bytes_low == heap->bytes_high);

		if (isnan(unit == UNIT_OBJECTS ? heap->objects : heap->bytes))
			certainty = CERTAINTY_SHARES_ONLY;
		vec_push(sources,
			 (struct source){ process, heap->runtime, certainty,
					  heap_profile__sites(heap), heap->windows && !is_exact,
					  .has_exact_total = is_exact });
	}
}

static void find_live(const struct process_profile *process, enum unit unit __attribute__((unused)),
		      source_list *sources)
{
	const struct census *census = process_profile__current_census(process);

	if (census)
		vec_push(sources, (struct source){ process, census->runtime, CERTAINTY_COUNTED,
						   site_table__sites(&census->sites),
						   .has_exact_total = true, .is_census = true });
	vec_for_each(heap, &process->heaps) {
		const struct live_profile *live = (*heap)->live;

		if (live)
			vec_push(sources,
				 (struct source){
					 process, (*heap)->runtime,
					 live->bytes_error > 0 ? CERTAINTY_ESTIMATED
							       : CERTAINTY_COUNTED,
					 .sites = site_table__sites(&live->tables[LIVE_NOW]) });
	}
}

static void find_faults(const struct process_profile *process,
			enum unit unit __attribute__((unused)), source_list *sources)
{
	if (process->faults)
		vec_push(sources, (struct source){ process, STRING_NONE, CERTAINTY_COUNTED,
						   heap_profile__sites(&process->faults->touched),
						   .has_exact_total = true });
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
