/* Sets up the samplers of gctrace/sampler.h, and steers them towards a number of stacks a second.
 */
#pragma once

#include <stdint.h>

#include "gctrace/probes.h"
#include "profile/profile.h"

/* Starts by taking every event. */
void sampler__adapt(struct sampler *sampler, double rate);
/* For about so many samples of events that add up to `amount`, and not many more of far more. */
void sampler__aim(struct sampler *sampler, double samples, double amount);
void sampler__fix(struct sampler *sampler, double interval);
/* Forgets as much of the past as lets it take the samples that are due for a stretch of time. */
void sampler__steer(struct sampler *sampler, double rate, uint64_t wall_ns);

/* How many events of this size one sample stands for. */
double sample_multiplicity(uint64_t size, uint64_t interval);
/* Of a block of `size`, or of unknown size if 0, from an event that stood for `weight` bytes. */
struct weight sample_weight(uint64_t size, uint64_t weight, uint64_t interval);
