/*
 * A runtime's own count of the bytes that it has allocated. It may be polled in the process's
 * memory, or reported by a probe at each collection, or both. Neither can be had once the process
 * has ended, and then what the probes saw since the last figure stands in for the rest.
 */
#pragma once

#include "measure/totals.h"

/* What the probes make of a heap's bytes. */
struct seen_bytes {
	double counted;
	double estimated; /* from bursts; each new one revises it */
};

struct counter_reading {
	bool is_polled;
	uint64_t polled;
	uint64_t lag;	 /* by which that may be behind */
	double reported; /* or NAN */
	struct seen_bytes seen;
	double counted_since; /* the process ran on after `seen`, and the figures include that */
};

struct runtime_counter {
	bool starts_at_zero;	 /* the runtime was loaded while tracing */
	bool is_reported_at_end; /* it collects as it exits */
	bool needs_heap_probes;	 /* to report: it has no pause probes, which are always on */

	bool was_polled;
	uint64_t first_poll;
	uint64_t last_poll;
	uint64_t first_lag;
	uint64_t last_lag;
	uint64_t last_step;
	struct seen_bytes seen_at_last_poll;
	double last_report;
	double counted_at_last_report;
	double earlier_bytes; /* from before its library was loaded anew */

	/* As of the last reading. */
	double bytes;  /* NAN if it gives no count */
	double unread; /* that may have come after it, if the probes can have missed them */
	bool has_tail; /* it lacks its last figure, and ends with what the probes saw */
};

void runtime_counter__add(struct runtime_counter *counter, const struct counter_reading *reading);
/* The runtime has started afresh in the same process. */
void runtime_counter__restart(struct runtime_counter *counter);
/*
 * Shares the count, which must be known, between a heap and the large blocks that have probes of
 * their own. `direct` is NULL if there are none such.
 */
void runtime_counter__totals(const struct runtime_counter *counter,
			     const struct observations *pooled, const struct observations *direct,
			     struct heap_totals *of_pooled, struct heap_totals *of_direct);
