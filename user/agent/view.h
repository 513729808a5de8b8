/* Copies of what the agent knows, as profiles of their own that another thread can write out. */
#pragma once

#include "agent/counters.h"

enum view_kind {
	VIEW_SAMPLES,	/* for pprof: an entry for each series, in which no value ever falls */
	VIEW_RECORDING, /* an entry for each service */
};

/*
 * After counters__update_stacks(). With a PID, counters that are no window give that running
 * process instead, as the tracer has it.
 */
struct profile *counters__view(const struct counters *counters, enum view_kind kind,
			       const struct query *query);
