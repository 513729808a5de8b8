/* What a flame graph or folded stacks measure, and where a process keeps each. */
#pragma once

#include "profile/share.h"
#include "util/error.h"

enum metric {
	METRIC_DEFAULT, /* alloc-bytes; but see metric__choose() */
	METRIC_ALLOC_BYTES,
	METRIC_ALLOC_OBJECTS,
	METRIC_LIVE_BYTES,
	METRIC_LIVE_OBJECTS,
	METRIC_FAULT_BYTES,
	METRIC_PAUSE_TIME,
};

enum unit {
	UNIT_BYTES,
	UNIT_OBJECTS,
	UNIT_NANOSECONDS,
};

enum certainty {
	CERTAINTY_COUNTED,
	CERTAINTY_ESTIMATED,
	CERTAINTY_SHARES_ONLY, /* the total is not known */
};

/* The stacks of one heap, or of one kind of pause. */
struct source {
	const struct process_profile *process;
	uint32_t runtime;
	enum certainty certainty;
	struct site_iter sites;
	/* How much less and more its total may be, as parts of that total. */
	double below;
	double above;
	double unseen;		     /* how much there may be, where its total is 0 */
	const time_series *progress; /* its total over time, or NULL */
	bool is_census;		     /* its stacks are types, under their modules and kinds */
};

typedef VEC(struct source) source_list;

struct metric_info {
	const char *name;
	const char *title;
	enum unit unit;
	void (*find_sources)(const struct process_profile *process, enum unit unit,
			     source_list *sources);
	const char *(*why_empty)(const struct profile *profile);
	const char *pprof_types[2]; /* of its objects and its amounts */
	bool is_level;		    /* it does not grow with the length of a trace */
};

const struct metric_info *metric__info(enum metric metric);
/* What was asked for; or by default, live-bytes for a profile of nothing but censuses. */
enum metric metric__choose(enum metric asked, const struct profile *profile);
int parse_metric(const char *text, enum metric *metric, struct error *error);

double source__total(const struct source *source, enum unit unit);

static inline double site__value(const struct site *site, enum unit unit)
{
	return unit == UNIT_OBJECTS ? site->weight.objects : site->weight.amount;
}
