/*
 * The union of a process's pauses over its threads, in bounded memory. All zeroes is an empty one.
 *
 * Pauses come roughly in the order of their ends, so only the latest disjoint spans are kept. The
 * result is exact unless a pause reaches back past them all, and even then if the forgotten pauses
 * that it overlaps were nested in it.
 */
#pragma once

#include <stdint.h>

#include "util/vec.h"

struct span {
	uint64_t start;
	uint64_t end;
};

#define WORST_STOP_WINDOWS 3
extern const uint64_t worst_stop_windows_ns[WORST_STOP_WINDOWS];

/* The most time stopped in any window of each length; 0 where it is not known. */
struct worst_stops {
	uint64_t stopped_ns[WORST_STOP_WINDOWS];
};

struct pause_union {
	VEC(struct span) spans;	  /* disjoint, in rising order */
	uint64_t horizon;	  /* the end of the last forgotten span */
	size_t kept;		  /* when spans were last forgotten */
	struct worst_stops worst; /* up to then */
};

/* Returns by how much the union grew. `own` is the pause's length less the pauses nested in it. */
uint64_t pause_union__add(struct pause_union *pauses, struct span pause, uint64_t own);
struct worst_stops pause_union__worst_stops(const struct pause_union *pauses);
/* Keeps nothing but the worst stops. */
void pause_union__close(struct pause_union *pauses);
/* Takes the worse of each. */
void worst_stops__widen(struct worst_stops *into, struct worst_stops from);
