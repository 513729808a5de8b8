/*
 * From what bursts saw to what the process did.
 *
 * A probed process runs slower, most of all where it allocates most, so the duty cycle is no
 * measure of what a window missed. Each window is weighed by itself instead: the traps are taken
 * out of its time on each CPU, and the rate over what remains is held to be the rate for all the
 * CPU time since the window before.
 *
 * Where calls are far closer together than a trap is long, what remains is mostly the trap's
 * aftermath, which cannot be measured. So each window is weighed three times, under the likely
 * assumptions and under those that give the least and the most. The range is narrow for sparse
 * calls, and wide for dense ones.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gctrace/probes.h"

/* What should be met more often than this is not missed altogether, 19 times in 20. */
#define RULE_OF_THREE 3.0

enum bound {
	BOUND_LOW,
	BOUND_LIKELY,
	BOUND_HIGH,
	BOUND_COUNT,
};

/* How many calls each call on one CPU in a window stands for. */
struct cpu_factor {
	double by[BOUND_COUNT];
};

struct burst_estimate {
	double trap_ns;	   /* as calibrated */
	double trap_scale; /* what echoes last measured, over that */

	double bytes[BOUND_COUNT];
	double objects;
	double cpu_ns; /* that the windows stand for */
	uint64_t windows;
	double top_rate; /* of one window, in bytes for each nanosecond */
	/* Sums over the windows, for the scatter of their bytes around the mean rate. */
	double bytes_squared, bytes_by_cpu, cpu_squared;

	/* Over all windows. An echo is only ever long by an interrupt, and so tells their share. */
	double gap_ns, long_gap_ns;
	double echo_ns, long_echo_ns;
	/* Stretches before the first hit and after the last: lost in the edge, or just not. */
	double short_edges, longer_edges;
};

void burst_estimate__init(struct burst_estimate *estimate, double trap_ns);
/*
 * Adds a window that stands for `cpu_ns` of the process's own work, and sets a factor for each
 * CPU. False, changing nothing, if the process hardly ran in it.
 */
bool burst_estimate__add(struct burst_estimate *estimate, const struct cpu_tally *tallies,
			 int cpu_count, double cpu_ns, struct cpu_factor *factors);

struct estimated_totals {
	double bytes[BOUND_COUNT];
	double objects;
};

/* For all of `cpu_ns`, with what has passed since the last window. There must have been one. */
struct estimated_totals burst_estimate__totals(const struct burst_estimate *estimate,
					       double cpu_ns);
