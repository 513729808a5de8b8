/*
 * A trace that never ends would fill its tables of stacks and names. Whoever has taken the samples
 * out can have them emptied: counts, totals, histograms and live blocks stay.
 */
#pragma once

#include "trace/targets.h"

/* No burst may be under way. */
void compact_stacks(struct targets *targets);
