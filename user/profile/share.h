/* What part of a whole some sites are, and how far off sampling may have left that. */
#pragma once

#include "profile/sites.h"
#include "util/units.h"

/* A range of this many standard errors holds the truth 19 times in 20. */
#define LIKELY_ERRORS 1.96

/* A sum of sites, in one unit. */
struct site_sum {
	double sampled;
	double variance;     /* of `sampled` */
	double unattributed; /* what has no stack, and so may belong to any */
	double heaviest;     /* about the most that one of its samples stands for */
	uint64_t samples;
	double bias; /* of a whole: the relative standard error of its parts that no samples lessen
		      */
};

struct range {
	double value;
	double low;
	double high;
};

void site_sum__add_site(struct site_sum *sum, const struct site *site, bool of_objects);
void site_sum__add(struct site_sum *sum, const struct site_sum *more);
struct site_sum site_iter__sum(struct site_iter iter, bool of_objects);

static inline double site_sum__value(const struct site_sum *sum)
{
	return sum->sampled + sum->unattributed;
}

/* Its bytes. Where they are not known, the least is 0 or more, and the rest is NAN. */
struct range heap_profile__total(const struct heap_profile *heap);
/* Of a sum of random events, one more of which might have weighed `missed`. */
struct range sum_range(double sum, double variance, double missed, double errors);
/* From 0 to 1. `whole` includes `part`. The range is a point where every sample is exact. */
struct range site_sum__share(const struct site_sum *part, const struct site_sum *whole,
			     double errors);
/* The same, 19 times in 20, for showing: a part that is only unattributed gets a point. */
struct range site_sum__likely_share(const struct site_sum *part, const struct site_sum *whole);
/* "22–84%"; empty unless the range is wide enough to be worth its room. */
struct figure share__format_range(struct range share);
