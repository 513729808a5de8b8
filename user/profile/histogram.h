/*
 * A mergeable histogram of lengths in nanoseconds. The count, total and maximum are exact, and a
 * quantile is within 1.25%. All zeroes is an empty one, and only buckets in use take memory.
 *
 * Buckets are decimal, so that 1, 2 and 5 times any power of ten is a bound: below 100 each value
 * has its own, and above that the three leading digits go in steps of 2 to 200, of 5 to 500, and of
 * 10 to 1000.
 */
#pragma once

#include <stdint.h>

#include "util/vec.h"

struct bucket {
	uint64_t index : 12;
	uint64_t count : 52;
};

struct histogram {
	uint64_t count;
	uint64_t total;
	uint64_t max;
	VEC(struct bucket) buckets; /* in rising order */
};

void histogram__add(struct histogram *histogram, uint64_t value);
/* Adds to the bucket of `value` alone: the count, total and maximum are the caller's. */
void histogram__fill(struct histogram *histogram, uint64_t value, uint64_t count);
void histogram__merge(struct histogram *into, const struct histogram *from);
/* How many values the buckets hold: less than the count if a recording came without them. */
uint64_t histogram__bucketed(const struct histogram *histogram);
/* Counts the values from bucket `*at` up to a bucket's bound, and moves `*at` past them. */
uint64_t histogram__take_below(const struct histogram *histogram, uint64_t bound, size_t *at);
/* By nearest rank. NAN if it is empty or buckets are missing. */
double histogram__quantile(const struct histogram *histogram, double quantile);

/* The smallest value that falls in it. */
uint64_t bucket__low(const struct bucket *bucket);

/* Sums stick at the top rather than wrap, whatever a recording claims. */
static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}
