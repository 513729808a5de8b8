/* What a flame graph or folded stacks measure, and where a process keeps each. */
#pragma once

#include "profile/live.h"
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
	/* --metric takes none of the rest. */
	METRIC_PEAK_BYTES,
	METRIC_GROWTH, /* per minute */
	METRIC_CHURN,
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
struct stack_set {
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
	double bias;		     /* see struct site_sum */
	uint32_t kind;		     /* of pause; else 0 */
	size_t place;		     /* among its process's heaps, or among its kinds of GC pause */
};

typedef VEC(struct stack_set) stack_set_list;

struct metric_info {
	const char *name;
	const char *title;
	enum unit unit;
	void (*find_sets)(const struct metric_info *info, const struct process_profile *process,
			  stack_set_list *sets);
	const char *(*why_empty)(const struct profile *profile);
	const char *pprof_types[2]; /* of its objects and its amounts */
	bool is_level;		    /* it does not grow with the length of a trace */
	bool leaf_is_site;	    /* mostly it is an allocator, and says nothing */
	enum live_table live_table;
};

const struct metric_info *metric__info(enum metric metric);
/* What was asked for; or by default, live-bytes for a profile of nothing but censuses. */
enum metric metric__choose(enum metric asked, const struct profile *profile);
/* For a single graph: the live heap if it was followed, and else the first that has anything. */
enum metric metric__most_telling(const struct profile *profile);
int parse_metric(const char *text, enum metric *metric, struct error *error);

void metric__find_sets(enum metric metric, const struct process_profile *process,
		       stack_set_list *sets);

double stack_set__total(const struct stack_set *set, enum unit unit);

/* A total can come from samples too, as that of objects which nothing counted does. */
static inline enum certainty stack_set__total_certainty(const struct stack_set *set)
{
	return set->certainty ?: set->above > 0 ? CERTAINTY_ESTIMATED : CERTAINTY_COUNTED;
}

/* An unknown total may hide anything, and is not passed over as if it were 0. */
static inline bool heap_profile__saw_anything(const struct heap_profile *heap)
{
	return heap->bytes != 0 || heap->objects > 0 || heap->samples;
}

static inline double site__value(const struct site *site, enum unit unit)
{
	return unit == UNIT_OBJECTS ? site->weight.objects : site->weight.amount;
}
