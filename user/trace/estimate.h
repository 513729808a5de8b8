/*
 * From what bursts saw to what the process did. It does arithmetic only.
 *
 * A probed process runs slower, most of all where it allocates most, so the duty cycle is no
 * measure of what a window missed. Each window is weighed by itself instead: the traps are taken
 * out of its time on each CPU, and the rate over what remains is held to be the rate for all the
 * CPU time since the window before.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gctrace/probes.h"

struct burst_estimate {
	double bytes;
	double objects;
	double squares; /* of each window's bytes */
	double cpu_ns;	/* that the windows stand for */
	double trap_ns; /* as last measured by echoes */
	/* Over all windows. An echo is only ever long by an interrupt, and so tells their share. */
	double gap_ns, long_gap_ns;
	double echo_ns, long_echo_ns;
	uint64_t windows;
	uint64_t blind_windows; /* dense ones, in which the cost of a trap could not be measured */
};

/*
 * Adds a window that stands for `cpu_ns` of the process's own work, and sets how many calls each
 * call in each lane stands for. False, changing nothing, if the process hardly ran in it.
 */
bool burst_estimate__add(struct burst_estimate *estimate, const struct lane_tally *lanes,
			 int lane_count, double cpu_ns, double *factors);

struct estimated_totals {
	double bytes;
	double objects;
	double spread; /* the truth is likely within this factor */
};

/* For all of `cpu_ns`, with what has passed since the last window. False if windows are too few. */
bool burst_estimate__totals(const struct burst_estimate *estimate, double cpu_ns,
			    struct estimated_totals *totals);
