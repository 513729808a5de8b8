#include "digest/rate.h"

#include <math.h>

#define WINDOWS_FOR_A_RATE 16

void heap_rate__take(struct heap_rate *rate, const struct heap_profile *heap, struct allocated *sum)
{
	struct heap_interval latest = rate->latest, span = latest;
	struct range bytes;
	double share = 1;

	rate->latest = (struct heap_interval){ 0 };
	if (latest.is_rough)
		heap_interval__add(&rate->newer, &latest);
	else if (latest.counted_bytes > 0)
		*rate = (struct heap_rate){ 0 };
	if (latest.is_rough &&
	    (heap->method == METHOD_BURST || latest.growth[TOTAL_BYTES].starts_unknown)) {
		span = rate->older;
		heap_interval__add(&span, &rate->newer);
		share = (double)latest.cpu_ns / fmax((double)span.cpu_ns, 1);
	}
	if (rate->newer.windows >= WINDOWS_FOR_A_RATE && !isnan(heap->bytes))
		*rate = (struct heap_rate){ .older = rate->newer };
	/* A process that has not run has allocated nothing, whatever its total is. */
	bytes = latest.end_ns && share ? heap_interval__bytes(&span, heap) : (struct range){ 0 };
	if (isnan(bytes.value)) {
		sum->why_unknown = span.growth[TOTAL_BYTES].net < 0 && !isnan(heap->bytes)
					   ? "revised"
					   : heap_profile__why_unknown(heap);
		return;
	}
	sum->bytes = fmax(sum->bytes, 0) + bytes.value * share;
	sum->low += bytes.low * share;
	sum->high += bytes.high * share;
}
