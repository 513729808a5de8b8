/* A size over time, in bounded memory: the longer it runs, the further apart its points lie. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vec.h"

struct point {
	uint64_t time_ns;
	double bytes;
};

typedef VEC(struct point) time_series;

/* Whether a point at that time would be kept, and so is worth measuring. */
bool series__is_due(const time_series *points, uint64_t time_ns);
void series__add(time_series *points, uint64_t time_ns, double bytes);
void series__shift(time_series *points, uint64_t shift_ns);
