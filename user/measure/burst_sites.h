/*
 * How unsure each stack's share of the bursts is.
 *
 * A window's samples are not independent: it may have seen one phase of the program alone. And a
 * stack that is found in denser windows than the others shares the method's error with none of
 * them, however many windows there are. Last, windows may meet none of a stack's rare, large
 * blocks; the time before the bursts tells which stacks have such.
 */
#pragma once

#include <stdint.h>

#include "profile/profile.h"
#include "util/hashmap.h"

struct burst_site {
	double bytes;
	double doubt;	 /* the bytes, each times the relative error of the window that saw it */
	double variance; /* that this has been charged with */
};

/* What was seen of one stack while the probes were always on. */
struct counted_site {
	uint32_t stack;
	uint32_t samples;
	double bytes;
	double bytes_by_size; /* each times the size of its block */
	double variance;      /* that this has been charged with */
};

/* All zeroes is an empty one. */
struct burst_sites {
	struct hashmap places; /* by stack */
	VEC(struct burst_site) sites;
	struct burst_site all;
	struct hashmap counted_places;
	VEC(struct counted_site) counted;
	double counted_bytes;
};

/* What one window saw of one stack. The variance is that of independent samples at first. */
struct window_site {
	uint32_t stack;
	struct weight weight;
	double doubt;
};

/* Adds a window, each stack of which comes once, and raises their variances to what they are. */
void burst_sites__add(struct burst_sites *sites, struct window_site *seen, size_t count);
void burst_sites__add_counted(struct burst_sites *sites, uint32_t stack, double bytes, double size);
/*
 * How much the variance of one of `counted` has grown by what windows may have missed of it, if a
 * call in one stands for `factor` calls.
 */
double burst_sites__new_unseen_variance(const struct burst_sites *sites, struct counted_site *site,
					double factor);
void burst_sites__clear(struct burst_sites *sites);
