/* From what was observed of one heap to its totals, their range and its coverage. */
#pragma once

#include "measure/estimate.h"
#include "measure/spans.h"

/* A count is ahead of the probes by the buffers in use, and by what is still in the rings. */
#define UNSAMPLED_SLACK (16 << 20)

struct tally {
	double bytes;
	double objects;
};

struct observations {
	struct spans spans;
	uint64_t late_ns;   /* for which the process ran before any probes; reports say so */
	uint64_t missed_ns; /* for which these probes were late or out of place, beyond that */

	struct tally counted; /* while the probes were on */
	double stride;	      /* the bytes that a hit of a slow path stands for; else 0 */
	double lost_requests; /* that hit them meanwhile, and could not be counted */
	double variance;      /* of the counted bytes, where the target does the sampling */
	bool is_blind;	      /* some of the probes cannot fire */
	double last_rate;     /* in bytes a nanosecond, over the last stretch with the probes on */
	double leaving_rate;  /* that, when they came off for their cost */

	struct burst_estimate bursts;
	uint64_t window_ns;	/* in all */
	struct tally large;	/* blocks, which windows count apart */
	double large_most;	/* bytes, if they were scaled as the rest are */
	double unseen_variance; /* from the rare blocks that windows may have missed */
	/* The probes came off for no reason of this heap's, or only for a passing clump. */
	bool gap_is_typical;

	double weights; /* of all samples */
	double squared_weights;
};

static inline void observations__add_sample(struct observations *seen, double weight)
{
	seen->weights += weight;
	seen->squared_weights += weight * weight;
}

/* After a stretch in which the probes counted so much, and the process did so much work. */
void observations__note_rate(struct observations *seen, double bytes, double calls, double work_ns);

struct heap_totals {
	double bytes; /* NAN if too little was seen */
	double objects;
	double bytes_low;
	double bytes_high;
	bool estimated;
	bool has_gap; /* the process ran while the probes were off */
	double coverage;
	double effective_samples;
	double unsampled_bytes; /* that its stacks must not be scaled up to */
};

/* What the process allocated while the probes were off, however rough. */
struct estimated_totals totals__of_gap(const struct observations *seen);
struct heap_totals totals__from_probes(const struct observations *seen);
/*
 * For slow paths, with a runtime that says itself that it allocated from `least` to `most` bytes,
 * give or take `error`.
 */
struct heap_totals totals__from_count(const struct observations *seen, double least, double most,
				      double error);
/* How much of a runtime's count is that of its large blocks, which have probes of their own. */
double totals__direct_part(const struct observations *pooled, const struct observations *direct,
			   double count);
