/*
 * What was allocated on one heap between two moments. It does arithmetic only.
 *
 * A heap's totals can fall, when later bursts revise an estimate, and can be unknown for a time.
 * So an interval says two things of each total. Its *gain* is never negative: counters add that
 * up. Its *net* change includes revisions: that adds up to the totals as they are now estimated.
 * The two differ only while an estimate is below its highest value so far.
 */
#pragma once

#include "profile/share.h"
#include "util/clock.h"

/* An estimate that has fallen far would hold the gains up for hours. Then they keep the excess. */
#define MAX_BEHIND_NS NS_PER_MINUTE

enum total {
	TOTAL_BYTES,
	TOTAL_OBJECTS,
	TOTAL_COUNT,
};

/* In whole numbers. Where a total is not known, it is the growth of the least that it can be. */
struct growth {
	double gain;
	double net;
	uint64_t behind_ns; /* since when gains have waited for a revised estimate; or 0 */
	bool starts_unknown;
	bool ends_unknown;
};

/* All zeroes is one in which nothing happened. */
struct heap_interval {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t cpu_ns; /* of its process */
	struct growth growth[TOTAL_COUNT];
	double counted_bytes; /* the part of the net bytes that is no estimate */
	bool is_rough;	      /* there is another part, or it is not known */
	/* How far off the heap's bytes could be at each end; NAN if there was no bound. */
	double start_error;
	double end_error;
	struct burst_sums bursts;
	uint64_t windows;
	uint64_t samples;
	struct site_table sites; /* with the samples' own weights */
};

/*
 * Fills in an interval whose times are set with all that is new on the heap. `has_run` is whether
 * the process may have. False, leaving it all zeroes, if nothing is.
 */
bool heap_profile__cut(struct heap_profile *heap, struct heap_interval *interval, bool has_run);

/* Adds one that starts no earlier. The first adds the figures alone, and the second the sites too.
 */
void heap_interval__add(struct heap_interval *sum, const struct heap_interval *next);
void heap_interval__absorb(struct heap_interval *sum, const struct heap_interval *next);

/* Of a sum of that heap's intervals. The sum of them all has the heap's own total and range. */
struct range heap_interval__bytes(const struct heap_interval *sum, const struct heap_profile *heap);
/* The heap's figures as of that sum alone. The result shares the heap's tables. */
struct heap_profile heap_interval__totals(const struct heap_interval *sum,
					  const struct heap_profile *heap);

/* So many of the heap's estimated bytes are as unsure as the rest of them. */
struct range heap_profile__part_of_estimate(const struct heap_profile *heap, double bytes);
/* For a total that is not known, as a label: "too-few-bursts". */
const char *heap_profile__why_unknown(const struct heap_profile *heap);
