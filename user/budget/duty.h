/*
 * When a heap's source of samples is on, as a state machine. Costs go in, and events come out.
 *
 *                 ADMIT                 DEFER, EVICT
 *         OFF ------------> ALWAYS ---------------------> BURSTS
 *          |                       <---------------------   ^
 *          |                               ADMIT            |
 *          +------------------------------------------------+
 *                                DEFER
 *
 * STOP leads to OFF from anywhere, and duty__judge() never leads out of it again.
 */
#pragma once

#include "budget/governor.h"

enum duty {
	DUTY_OFF,
	DUTY_ALWAYS,
	DUTY_BURSTS,
};

enum duty_event {
	DUTY_KEEP,
	DUTY_ADMIT, /* there is room for it in the budget */
	DUTY_DEFER, /* it gives way, for no cost of its own */
	DUTY_EVICT, /* it costs too much */
	DUTY_STOP,  /* its source cannot be turned on, or is done with */
};

/* Who decides: the budget; or the user, or a source that has only one duty. */
enum duty_rule {
	RULE_BUDGET,
	RULE_ALWAYS,
	RULE_BURSTS,
};

struct duty_state {
	enum duty_rule rule;
	/* A hit stands for many calls, so the source mostly fits, and tells more for its cost. */
	bool is_sparse;

	enum duty now;
	bool was_evicted;  /* ever */
	double spent_ns;   /* since it was last judged */
	double overrun_ns; /* of its share of the budget */
	uint64_t quiet_ns; /* for how long it would have fitted if it were always on */
};

/* A heap and its process, since they were last judged. */
struct duty_stretch {
	uint64_t wall_ns;
	double work_ns;	       /* the process's own CPU time */
	uint64_t idle_ns;      /* since it last ran */
	unsigned int spenders; /* heaps that spent anything */
	double would_cost_ns;  /* if the source had been on throughout */
	bool follows_blocks;   /* which it cannot take up again after a gap */
	bool can_turn_on;      /* no window is open, and no probes are still coming off */
};

/*
 * ADMIT or DEFER, for a new heap. `is_one_of_all` if every process of the host is traced, and
 * `is_congested` if its probes would be slow to come off again.
 */
enum duty_event duty__first(const struct duty_state *duty, const struct governor *governor,
			    bool is_one_of_all, bool is_congested);
enum duty_event duty__judge(struct duty_state *duty, const struct governor *governor,
			    const struct duty_stretch *stretch);
/* Returns whether the duty has changed. */
bool duty__apply(struct duty_state *duty, struct governor *governor, enum duty_event event);

/* Whether it is on, and the budget may yet turn it off. */
bool duty__is_evictable(const struct duty_state *duty);
/* Whether it is among the few of a host-wide trace that are on every call. */
bool duty__holds_slot(const struct duty_state *duty, const struct governor *governor);
/* Its claim to the next window, for each nanosecond of work that has gone unseen. 0 for none. */
double duty__window_priority(const struct duty_state *duty, const struct governor *governor,
			     uint64_t wall_ns, double work_ns);
