/* What a heap that is being traced has allocated since it was last looked at. */
#pragma once

#include "profile/profile.h"

/* All zeroes is the start of tracing. */
struct heap_reading {
	double bytes;
	double objects;
	double bytes_low;
	double bytes_high;
	double unwatched_cpu_ns;
	uint64_t windows;
	uint64_t samples;
};

/* An exact total is its own range. */
struct heap_reading heap_profile__reading(const struct heap_profile *heap);
/*
 * The bytes since then if all were counted, and else NAN. That can be so however rough the total
 * is: the probes may have been off only before.
 */
double heap_profile__counted_since(const struct heap_profile *heap,
				   const struct heap_reading *before);
/* For a total that is not known, as a label: "too-few-bursts". */
const char *heap_profile__why_unknown(const struct heap_profile *heap);
