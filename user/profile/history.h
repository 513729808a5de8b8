/*
 * The intervals that each heap keeps, so that a recording can be cut. They last a second for as
 * long as there is room. After that, the older they are the more of them are merged into one.
 */
#pragma once

#include "profile/heap_interval.h"
#include "util/clock.h"

#define HISTORY_STEP_NS NS_PER_S

/* Keeps a copy. */
void history__add(struct profile *profile, struct heap_profile *heap,
		  const struct heap_interval *interval);
/* Takes over one that the caller has made, and merges nothing. */
void history__push(struct profile *profile, struct heap_profile *heap,
		   struct heap_interval interval);
/* If many have come, merges intervals until they are within the profile's limit. */
void history__coarsen(struct profile *profile);
void history__clear(struct heap_profile *heap);

/* The sum of those whose middle is in that time. The caller clears its sites. */
struct heap_interval history__sum(struct heap_profile *heap, uint64_t since_ns, uint64_t until_ns);
