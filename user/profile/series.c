#include "profile/series.h"

#include "util/clock.h"

#define MIN_SPACING_NS (95 * NS_PER_MS)
#define POINTS_MAX 512

bool series__is_due(const time_series *points, uint64_t time_ns)
{
	return !points->count ||
	       time_ns >= vec_last(points)->time_ns +
				  MAX(MIN_SPACING_NS,
				      (time_ns - points->items[0].time_ns) / POINTS_MAX);
}

void series__add(time_series *points, uint64_t time_ns, double bytes)
{
	if (!series__is_due(points, time_ns))
		return;
	if (points->count == POINTS_MAX) {
		points->count /= 2;
		for (size_t i = 1; i < points->count; i++)
			points->items[i] = points->items[2 * i];
	}
	vec_push(points, (struct point){ time_ns, bytes });
}

void series__shift(time_series *points, uint64_t shift_ns)
{
	vec_for_each(point, points)
		point->time_ns += shift_ns;
}
