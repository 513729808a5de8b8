/*
 * Whether a heap is clear of leaks. That takes facts which only the tracer has, so it is settled
 * while tracing, and recorded. digest/verdicts.c words it, and has all other verdicts.
 */
#pragma once

#include "profile/live_tracker.h"

/* What is known of a heap besides its tracker. Sizes are in bytes. */
struct live_facts {
	enum live_verdict of_tracker;
	bool has_stopped; /* following it */
	bool has_gaps;	  /* frees were lost, or some blocks were not followed */
	uint64_t traced_ns;
	bool has_active_neighbour; /* a heap in the same process that is not followed */
	/* Of the process's own memory. */
	bool knows_memory;
	double first_size;
	double growth;
	double late_growth;   /* above all of the first half of the trace */
	double mapped_growth; /* which blocks that are never touched add to as well */
	double followed_peak; /* summed over its heaps */
};

/* The growth of the memory, if it is late or far beyond the followed blocks; else 0. */
double live_facts__notable_growth(const struct live_facts *facts);
/* Sets the verdict, and takes back the suspects that the facts do not bear out. */
void live_profile__judge(struct live_profile *live, const struct live_tracker *tracker,
			 const struct live_facts *facts);
/* Of two processes or recordings, the more doubtful. */
void live_profile__absorb_verdict(struct live_profile *into, const struct live_profile *from,
				  bool is_first);

/* For the recording. */
const char *live_verdict_name(enum live_verdict verdict);
/* LIVE_UNJUDGED for NULL, or a name that it does not know. */
enum live_verdict live_verdict_from_name(const char *name);
