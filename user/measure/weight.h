/* What one sample stands for. */
#pragma once

#include "profile/profile.h"

/* How many events of this size one sample stands for. */
double sample_multiplicity(uint64_t size, uint64_t interval);
/* Of a block of `size`, or of unknown size if 0, from an event that stood for `weight` bytes. */
struct weight sample_weight(uint64_t size, uint64_t weight, uint64_t interval);
