/* How far two recordings of one unchanged program may differ, and whether a change is beyond that.
 */
#pragma once

#include "digest/metric.h"

enum side {
	OLD,
	NEW,
	SIDES,
};

/* One figure on both sides. */
struct change {
	double values[SIDES];	 /* NAN if a total is not known */
	double variances[SIDES]; /* from sampling */
	/* How much less and more each may be for other reasons; INFINITY if it is not known. */
	double below[SIDES];
	double above[SIDES];
	bool has_stack; /* it is a part of a total, which samples gave to some stacks */
};

/* What a change is held against. */
struct noise {
	double chance;		       /* that one figure which did not change passes for changed */
	double errors;		       /* the same, in standard errors */
	struct site_sum wholes[SIDES]; /* that the changes with stacks are parts of */
};

/* For each of the two totals. */
struct noise noise__of_totals(void);
/* For each of that many other figures, so that seldom even one of them passes by chance. */
struct noise noise__of_details(size_t figures);

/* Of two independent errors, each the part by which a figure may be lower. They act as factors. */
double combine_below(double a, double b);

void change__add(struct change *change, const struct change *more);
bool change__is_real(const struct change *change, const struct noise *noise);
/* Whether that quantile of the lengths changed. 1 is the maximum. */
bool quantile_changed(const struct histogram lengths[SIDES], double quantile,
		      const struct noise *noise);

/* Time is cut into this many slices to see how steady a rate is. */
#define SLICES 16

/* In another run, the sum of the slices might be higher or lower by a factor of 1 plus this. */
double unsteadiness(const double slices[SLICES]);
/* The same for the growth of a running total. 0 if it has too few points to tell. */
double series__unsteadiness(const time_series *totals);
