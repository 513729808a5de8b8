/*
 * Steers a sampler's interval towards a number of stacks a second. The BPF program doubles the
 * interval the moment that samples come too fast; this hands out its quota, and lowers the interval
 * again when they come too slowly. Each sample carries its own weight, so nothing is biased.
 */
#pragma once

#include <stdint.h>

#include "gctrace/probes.h"

/* Starts by taking every event. */
void sampler__adapt(struct sampler *sampler, double rate);
void sampler__fix(struct sampler *sampler, double interval);
/* For a stretch of time, in which the sizes of all events added up to `amount`. */
void sampler__steer(struct sampler *sampler, double rate, uint64_t wall_ns, double amount);

/* How many events of this size one sample stands for. */
double sample_multiplicity(uint64_t size, uint64_t interval);
