#include "profile/growth.h"

#include <math.h>

struct heap_reading heap_profile__reading(const struct heap_profile *heap)
{
	bool is_exact = !heap->estimated && !isnan(heap->bytes);

	return (struct heap_reading){ .bytes = heap->bytes,
				      .objects = heap->objects,
				      .bytes_low = is_exact ? heap->bytes : heap->bytes_low,
				      .bytes_high = is_exact ? heap->bytes : heap->bytes_high,
				      .unwatched_cpu_ns = heap->unwatched_cpu_ns,
				      .windows = heap->windows,
				      .samples = heap->samples };
}

/* Such a heap has no coverage: its probes were on, and could not fire. */
static bool is_blind(const struct heap_profile *heap)
{
	return isnan(heap->bytes) && isnan(heap->coverage);
}

double heap_profile__counted_since(const struct heap_profile *heap,
				   const struct heap_reading *before)
{
	struct heap_reading now = heap_profile__reading(heap);
	double growth = now.bytes - before->bytes, least = now.bytes_low - before->bytes_low;

	if (now.bytes_low == now.bytes_high && before->bytes_low == before->bytes_high)
		return growth;
	if (heap->method != METHOD_BURST || is_blind(heap) || now.windows != before->windows ||
	    now.unwatched_cpu_ns != before->unwatched_cpu_ns || least < 0)
		return NAN;
	if (isnan(now.bytes) && isnan(before->bytes))
		return round(least);
	return fabs(growth - least) < 1 ? round(least) : NAN;
}

const char *heap_profile__why_unknown(const struct heap_profile *heap)
{
	bool has_gap = heap->method == METHOD_BURST || heap->unwatched_cpu_ns > 0;

	return has_gap && !is_blind(heap) ? "too-few-bursts" : "not-visible";
}
