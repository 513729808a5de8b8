/* What one process has allocated since the last refresh, and how well that is known. */
#pragma once

#include "profile/growth.h"

struct allocated {
	double bytes; /* of the heaps for which it is known; NAN if there is none */
	double low;   /* the likely range */
	double high;
	const char *why_unknown; /* if a heap's part is missing; else NULL */
};

struct checkpoint {
	struct heap_reading reading;
	uint64_t cpu_ns; /* of the process */
};

/* All zeroes is the start of tracing. */
struct heap_history {
	struct checkpoint last;
	/* One refresh has too few bursts for a rate, which is therefore taken since the older. */
	struct checkpoint older, newer;
};

/* Adds the heap's part to `sum`, and moves its history on. */
void heap_history__advance(struct heap_history *history, const struct heap_profile *heap,
			   uint64_t cpu_ns, struct allocated *sum);
