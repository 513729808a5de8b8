/* Keeping only the pauses and allocations of a stretch of a trace. */
#pragma once

#include "profile/profile.h"

typedef VEC(struct pause_record) pause_records;

/* On the profile's clock. An end of 0 is none. */
struct stretch {
	uint64_t since_ns;
	uint64_t until_ns;
};

/*
 * Makes the pauses anew from those of `records`, the profile's emptied timeline, that are in the
 * stretch, and the heaps from their intervals. Fails if no process was traced then.
 */
int profile__keep_stretch(struct profile *profile, struct stretch stretch, pause_records *records,
			  struct error *error);
