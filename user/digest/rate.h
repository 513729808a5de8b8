/* What one process has allocated since the last refresh, and how well that is known. */
#pragma once

#include "profile/heap_interval.h"

struct allocated {
	double bytes; /* of the heaps for which it is known; NAN if there is none */
	double low;   /* the likely range */
	double high;
	const char *why_unknown; /* if a heap's part is missing; else NULL */
};

/* Sums of one heap's intervals, with no sites. */
struct heap_rate {
	struct heap_interval latest; /* since the last refresh */
	/* One refresh has too few bursts for a rate, which is therefore taken over these two. */
	struct heap_interval older, newer;
};

/* At a refresh: adds the heap's part to `sum`. */
void heap_rate__take(struct heap_rate *rate, const struct heap_profile *heap,
		     struct allocated *sum);
