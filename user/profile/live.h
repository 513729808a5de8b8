/* What is still allocated on one heap, of the blocks that were allocated while it was traced. */
#pragma once

#include "profile/profile.h"

/* Up to 10 µs, and then up to each power of ten; the last has all from 100 s up. */
#define LIFETIME_CLASSES 9
/* The classes below this one are churn: under 10 ms. */
#define FIRST_LONG_LIFETIME 4
#define MAX_LIVE_POINTS 256

enum live_table {
	LIVE_NOW,
	LIVE_AT_PEAK,
	LIVE_GROWTH, /* of the suspected leaks, per minute */
	LIVE_CHURN,  /* freed within 10 ms */
	LIVE_TABLE_COUNT,
};

/* From the most doubtful up. Only the last is an all-clear. */
enum live_verdict {
	LIVE_UNJUDGED, /* as in an older recording */
	LIVE_LEAKS,
	LIVE_STOPPED,
	LIVE_GAPS,
	LIVE_EXCEEDS_MEMORY,
	LIVE_TURNOVER,
	LIVE_MEMORY_GROWS,
	LIVE_NEIGHBOUR,
	LIVE_TOO_SHORT,
	LIVE_UNSURE,
	LIVE_TOO_THIN,
	LIVE_CLEAR,
	LIVE_VERDICT_COUNT,
};

struct live_profile {
	double bytes;
	double objects;
	double bytes_error; /* one standard error of the sampling */
	double peak_bytes;
	uint64_t peak_ns;
	uint64_t given_up_ns; /* when following had to stop, and what the figures are as of; or 0 */
	double unfollowed_bytes;
	enum live_verdict verdict;
	double memory_growth; /* of its process, if that is late or beyond the live blocks; else 0
			       */
	double freed_bytes[LIFETIME_CLASSES];
	struct site_table tables[LIVE_TABLE_COUNT];
	time_series series; /* the highest level in each stretch of time */
};

/* Their names in the recording. */
extern const char *const live_table_names[LIVE_TABLE_COUNT];

/* Where a class ends. */
double live_lifetime_bound_ns(int class);

/* Finds it, or adds an empty one. */
struct live_profile *heap_profile__live(struct heap_profile *heap);
void live_profile__free(struct live_profile *live);
/* Over its heaps whose blocks are still followed; NAN if there is none. */
double process_profile__live_bytes(const struct process_profile *process);
