/* One process in a line: its rates since it was last looked at, and its levels. */
#pragma once

#include "digest/rate.h"
#include "digest/sentences.h"
#include "profile/interval.h"
#include "util/units.h"

enum column {
	COLUMN_STOPPED,
	COLUMN_P99,
	COLUMN_WORST,
	COLUMN_ALLOC,
	COLUMN_HEAP,
	COLUMN_RSS,
	COLUMN_COUNT,
};

/* All zeroes is the start of tracing. */
struct process_stats {
	double values[COLUMN_COUNT]; /* NAN where one is not known */
	/* ~ marks an estimate, > a part, ? what is not known, and - what there is none of. */
	struct figure figures[COLUMN_COUNT];
	sentences remarks; /* what the marks stand for */

	/* The sum of its intervals since the last refresh. */
	uint64_t wall_ns;
	uint64_t stopped_ns;
	VEC(struct heap_rate) heaps;
};

void process_stats__add(struct process_stats *stats, const struct interval *interval);
/* Sets all but the RSS. Returns whether the process has ever paused or allocated. */
bool process_stats__refresh(struct process_stats *stats, const struct process_profile *process,
			    const struct profile *profile);
/* `bytes` is what it is now, or 0 if that could not be read. */
void process_stats__set_rss(struct process_stats *stats, const struct process_profile *process,
			    uint64_t bytes);
void process_stats__clear(struct process_stats *stats);

/* The one that pauses, or else the one that allocates most. */
uint32_t process_profile__main_runtime(const struct process_profile *process);
