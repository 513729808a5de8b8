#include "top/rate.h"

#include <math.h>

#define WINDOWS_FOR_A_RATE 16

static void add(struct allocated *sum, double bytes, double low, double high)
{
	sum->bytes = fmax(sum->bytes, 0) + bytes;
	sum->low += low;
	sum->high += high;
}

/* The growth since `from`, of which the last refresh has that share. False if it tells nothing. */
static bool add_estimate(struct allocated *sum, const struct heap_reading *now,
			 const struct heap_reading *from, double share)
{
	double bytes = now->bytes - from->bytes, total = fmax(now->bytes, 1);
	/* Of so few windows or samples, beyond what the whole trace's range allows for. */
	uint64_t count = now->windows - from->windows ?: now->samples - from->samples;
	double chance = from->bytes > 0 ? 2 / sqrt((double)MAX(count, 1)) : 0;

	if (isnan(bytes) || bytes < 0)
		return false;
	bytes *= share;
	add(sum, bytes, bytes / exp(hypot(log(total / fmax(now->bytes_low, 1)), chance)),
	    bytes * exp(hypot(log(fmax(now->bytes_high, 1) / total), chance)));
	return true;
}

void heap_history__advance(struct heap_history *history, const struct heap_profile *heap,
			   uint64_t cpu_ns, struct allocated *sum)
{
	struct checkpoint now = { heap_profile__reading(heap), cpu_ns }, last = history->last;
	double counted = heap_profile__counted_since(heap, &last.reading);
	struct checkpoint from = last;

	history->last = now;
	if (!isnan(counted) || cpu_ns == last.cpu_ns) {
		add(sum, fmax(counted, 0), fmax(counted, 0), fmax(counted, 0));
		if (counted > 0)
			history->older = history->newer = now;
		return;
	}
	if (isnan(heap->bytes)) {
		sum->why_unknown = heap_profile__why_unknown(heap);
		return;
	}
	if (heap->windows >= history->newer.reading.windows + WINDOWS_FOR_A_RATE) {
		history->older = history->newer;
		history->newer = now;
	}
	if (heap->method == METHOD_BURST || isnan(last.reading.bytes))
		from = history->older;
	if (isnan(from.reading.bytes))
		from = (struct checkpoint){ 0 };
	if (!add_estimate(sum, &now.reading, &from.reading,
			  (double)(cpu_ns - last.cpu_ns) / (double)(cpu_ns - from.cpu_ns)))
		sum->why_unknown = "revised";
}
