/* Two traces side by side, per second and with what sampling leaves unsure; or two censuses. */
#pragma once

#include "report/metric.h"
#include "util/units.h"

enum side {
	OLD,
	NEW,
	SIDES,
};

/*
 * The two are merged, so that they number their stacks alike. The old one's processes come
 * first.
 */
struct comparison {
	const char *names[SIDES];
	size_t old_processes;
	double seconds[SIDES];
	const char *warning; /* that they are not alike, which is among the notes too; or NULL */
};

/* One figure on both sides. */
struct change {
	double values[SIDES]; /* NAN if a total is not known */
	double variance;      /* of their difference, from sampling */
	double slack;	      /* that bursts may be off by, which does not average out */
};

/* Merges `new` into `old`. */
int comparison__init(struct comparison *comparison, struct profile *old, const struct profile *new,
		     struct error *error);
enum side comparison__side(const struct comparison *comparison, size_t process);
/* What to multiply a side's amounts by: levels are compared as they are, and the rest as rates. */
double comparison__scale(const struct comparison *comparison, enum side side, enum metric metric);

/* The metric's totals, from counters where there are any. */
struct change comparison__total(const struct comparison *comparison, const struct profile *profile,
				enum metric metric);
/* The time in pauses: of those of that runtime and kind, or of all GC pauses with NULL. */
struct change comparison__paused(const struct comparison *comparison, const struct profile *profile,
				 const struct pause_profile *like);

void change__add_site(struct change *change, enum side side, const struct source *source,
		      const struct site *site, enum unit unit, double scale);
void change__add(struct change *change, const struct change *more);
bool change__is_significant(const struct change *change);
/* Whether it rose by more than that share, and by more than the error. */
bool change__rose_by(const struct change *change, double share);

/* "+12%", "new", "gone" or "unknown". */
struct figure change__format(const struct change *change);
/* An amount of the metric, with "/s" unless it is a level. */
struct figure change__format_value(double value, enum metric metric);
