#include "profile/histogram.h"

#include <math.h>

#define EXACT_BELOW 100
#define PER_DECADE 160
#define BUCKET_COUNT_MAX ((UINT64_C(1) << 52) - 1)

static unsigned int index_of(uint64_t value)
{
	unsigned int index = EXACT_BELOW;

	if (value < EXACT_BELOW)
		return (unsigned int)value;
	for (value = MIN(value, INT64_MAX); value >= 1000; value /= 10)
		index += PER_DECADE;
	if (value < 200)
		return index + (value - 100) / 2;
	if (value < 500)
		return index + 50 + (value - 200) / 5;
	return index + 110 + (value - 500) / 10;
}

static uint64_t low_of(unsigned int index)
{
	uint64_t step, low;

	if (index < EXACT_BELOW)
		return index;
	index -= EXACT_BELOW;
	step = index % PER_DECADE;
	if (step < 50)
		low = 100 + step * 2;
	else if (step < 110)
		low = 200 + (step - 50) * 5;
	else
		low = 500 + (step - 110) * 10;
	for (; index >= PER_DECADE; index -= PER_DECADE)
		low *= 10;
	return low;
}

uint64_t bucket__low(const struct bucket *bucket)
{
	return low_of(bucket->index);
}

void histogram__fill(struct histogram *histogram, uint64_t value, uint64_t count)
{
	unsigned int index = index_of(value);
	size_t at = 0, end = histogram->buckets.count;
	struct bucket *bucket;

	if (!count)
		return;
	while (at < end) {
		size_t middle = (at + end) / 2;

		if (histogram->buckets.items[middle].index < index)
			at = middle + 1;
		else
			end = middle;
	}
	vec_reserve(&histogram->buckets, histogram->buckets.count + 1);
	bucket = &histogram->buckets.items[at];
	if (at == histogram->buckets.count || bucket->index != index) {
		memmove(bucket + 1, bucket, (histogram->buckets.count++ - at) * sizeof(*bucket));
		*bucket = (struct bucket){ .index = index };
	}
	bucket->count = MIN(saturating_add(bucket->count, count), BUCKET_COUNT_MAX);
}

void histogram__add(struct histogram *histogram, uint64_t value)
{
	histogram->count++;
	histogram->total = saturating_add(histogram->total, value);
	histogram->max = MAX(histogram->max, value);
	histogram__fill(histogram, value, 1);
}

void histogram__merge(struct histogram *into, const struct histogram *from)
{
	into->count = saturating_add(into->count, from->count);
	into->total = saturating_add(into->total, from->total);
	into->max = MAX(into->max, from->max);
	vec_for_each(bucket, &from->buckets)
		histogram__fill(into, bucket__low(bucket), bucket->count);
}

uint64_t histogram__bucketed(const struct histogram *histogram)
{
	uint64_t count = 0;

	vec_for_each(bucket, &histogram->buckets)
		count += bucket->count;
	return count;
}

double histogram__quantile(const struct histogram *histogram, double quantile)
{
	/* 0.07 * 100 is a hair over 7, and must not round up to 8. */
	double rank = ceil(quantile * (double)histogram->count * (1 - 1e-15));
	uint64_t seen = 0;

	if (!histogram->count || histogram__bucketed(histogram) != histogram->count)
		return NAN;
	if (rank >= (double)histogram->count)
		return (double)histogram->max;
	vec_for_each(bucket, &histogram->buckets) {
		uint64_t low = bucket__low(bucket);
		uint64_t middle = low + (low_of(bucket->index + 1) - low) / 2;

		seen += bucket->count;
		if ((double)seen >= rank)
			return (double)MIN(middle, histogram->max);
	}
	return (double)histogram->max;
}

uint64_t histogram__take_below(const struct histogram *histogram, uint64_t bound, size_t *at)
{
	uint64_t count = 0;

	for (;
	     *at < histogram->buckets.count && bucket__low(&histogram->buckets.items[*at]) < bound;
	     ++*at)
		count += histogram->buckets.items[*at].count;
	return count;
}
