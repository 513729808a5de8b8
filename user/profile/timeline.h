/*
 * Single pauses, in bounded memory: the latest ones, and the longest of those before them. All
 * zeroes but the limits is an empty one.
 */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/vec.h"

struct pause_profile;

/* NAN where one is not known. */
struct pause_details {
	double cpu_ns;	     /* of the collecting thread; only for a long pause */
	double throttled_ns; /* of its cgroup, in a somewhat longer stretch around it */
	double stop_ns;	     /* until the other threads had stopped */
	double copied_bytes;
	double live_bytes; /* on the heap afterwards */
	double collected_objects;
};

#define NO_PAUSE_DETAILS ((struct pause_details){ NAN, NAN, NAN, NAN, NAN, NAN })

struct pause_record {
	uint64_t start_ns;
	uint64_t length_ns; /* the pauses inside it included */
	uint64_t own_ns;
	struct pause_profile *kind; /* which knows its process */
	int tid;
	uint32_t stack;
	struct pause_details details;
};

/* From another record, if that is of the same pause. Returns whether it is. */
bool pause_record__take_stack(struct pause_record *record, const struct pause_record *other);

struct timeline {
	size_t recent_limit; /* 0 keeps nothing at all */
	size_t longest_limit;
	VEC(struct pause_record) recent; /* a ring, once it is full */
	size_t oldest;
	VEC(struct pause_record) longest; /* a heap, the shortest first */
	uint64_t dropped;
	uint64_t complete_from_ns; /* no dropped pause began this late; 0 if that is not known */
};

void timeline__add(struct timeline *timeline, const struct pause_record *record);
/* Of a pause that was added without it, if that is still kept. */
void timeline__set_stack(struct timeline *timeline, const struct pause_record *record);
size_t timeline__count(const struct timeline *timeline);
/* In no particular order. */
struct pause_record *timeline__at(const struct timeline *timeline, size_t index);
/* All of them by start, an outer pause before those inside it. The caller frees the array. */
const struct pause_record **timeline__sorted(const struct timeline *timeline);
void timeline__clear(struct timeline *timeline);
