/* Two traces side by side, per second and with what sampling leaves unsure; or two censuses. */
#pragma once

#include "digest/diff/noise.h"
#include "util/units.h"

/*
 * The two are merged, so that they number their stacks alike. The old one's processes come
 * first.
 */
struct comparison {
	const char *names[SIDES];
	size_t old_processes;
	double seconds[SIDES];
	double pause_seconds[SIDES]; /* fewer, if it has only a stretch of its pauses */
	double time_slack[SIDES];    /* the part of its rates that may be the machine's doing */
	double cores[SIDES];	     /* that its processes kept busy; 0 if that is not known */
	double complete_ns[SIDES];   /* for how long before its end the timeline has every pause */
	uint64_t lost_pauses[SIDES];
};

/* Merges `new` into `old`. */
int comparison__init(struct comparison *comparison, struct profile *old, const struct profile *new,
		     struct error *error);
enum side comparison__side(const struct comparison *comparison, size_t process);

/* The metric's totals, from counters where there are any. They are held against noise__of_totals().
 */
struct change comparison__total(const struct comparison *comparison, const struct profile *profile,
				enum metric metric);

/* Turns sites into changes. */
struct site_weigher {
	const struct comparison *comparison;
	enum metric metric;
	struct change total;
	double slack[SIDES];  /* the part of its sites' rates that more CPU time explains */
	double shared[SIDES]; /* the totals that sites are given as shares of; else 0 */
	struct site_sum wholes[SIDES]; /* of the sites so far */
	/* Of the set at hand. */
	enum side side;
	double scale;
	double below;
	double above;
};

void site_weigher__init(struct site_weigher *weigher, const struct comparison *comparison,
			const struct profile *profile, enum metric metric);
/* Where a total is too rough for rates to show anything, it goes on to weigh shares. */
void site_weigher__allow_shares(struct site_weigher *weigher, const struct profile *profile);
void site_weigher__start(struct site_weigher *weigher, enum side side, const struct stack_set *set);
struct change site_weigher__weigh(struct site_weigher *weigher, const struct site *site);
/* Once all sites are weighed: for testing that many sums of them. */
struct noise site_weigher__noise(const struct site_weigher *weigher, size_t figures);

struct pause_changes {
	struct change time;
	struct change count;
	struct histogram lengths[SIDES];
};

/* Of those of that runtime and kind, or of all GC pauses with NULL. */
void comparison__pauses(const struct comparison *comparison, const struct profile *profile,
			const struct pause_profile *like, const struct noise *noise,
			struct pause_changes *changes);
void pause_changes__clear(struct pause_changes *changes);

/* NAN if it is not known. */
double change__value(const struct change *change, enum side side);
/* "+12%", "new", "gone" or "unknown". */
struct figure change__format(const struct change *change);
/* That of a site, or of a sum of sites. */
struct figure site_weigher__format(const struct site_weigher *weigher, double value);
/* An amount of the metric, with "/s" unless it is a level. */
struct figure change__format_value(double value, enum metric metric);
