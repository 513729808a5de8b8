/* Sets up the samplers of gctrace/sampler.h, and steers them to a number of stacks a second. */
#pragma once

#include <stdint.h>

#include "gctrace/probes.h"

/* Starts by taking every event. */
void sampler__adapt(struct sampler *sampler, double rate);
/* For about so many samples of events that add up to `amount`, and not many more of far more. */
void sampler__aim(struct sampler *sampler, double samples, double amount);
void sampler__fix(struct sampler *sampler, double interval);
/* Forgets as much of the past as lets it take the samples that are due for a stretch of time. */
void sampler__steer(struct sampler *sampler, double rate, uint64_t wall_ns);

/* These scale a heap's rate. With --live it is higher at first, and falls as the process works. */
double live_sampling_factor(double work_ns);
/* Beside a collected heap, malloc's is mostly a small part of the picture, and needs fewer. */
double minor_heap_sampling_factor(double bytes, double largest);
