#include "budget/duty.h"

#include "util/clock.h"

/* A heap returns once it would have taken under this part of the budget for this long. */
#define QUIET_SHARE 0.5
#define QUIET_NS NS_PER_S
/*
 * Each hit goes through the probes of all processes on that instruction, so there are few slots
 * for heaps on every call. They go to processes that run, but too little for a burst to see.
 */
#define HOST_SLOTS 16
/* While all are taken, one whose process has not run for this long is given up. */
#define SLOT_IDLE_NS (60 * NS_PER_S)
/* Of a CPU. A window would mostly find a process that uses less asleep. */
#define BUSY_SHARE 0.03
/* In a host-wide trace, where windows are scarce, those of sparse sources tell more. */
#define SPARSE_PRIORITY 4

static bool needs_slot(const struct duty_state *duty, const struct governor *governor)
{
	return governor->is_host_wide && duty->rule == RULE_BUDGET && !duty->is_sparse;
}

static bool lacks_slot(const struct duty_state *duty, const struct governor *governor)
{
	return needs_slot(duty, governor) && governor->slots_taken >= HOST_SLOTS;
}

static bool is_busy(uint64_t wall_ns, double work_ns)
{
	return work_ns > BUSY_SHARE * (double)wall_ns;
}

bool duty__is_evictable(const struct duty_state *duty)
{
	return duty->now == DUTY_ALWAYS && duty->rule == RULE_BUDGET;
}

bool duty__holds_slot(const struct duty_state *duty, const struct governor *governor)
{
	return duty->now == DUTY_ALWAYS && needs_slot(duty, governor);
}

enum duty_event duty__first(const struct duty_state *duty, const struct governor *governor,
			    bool is_one_of_all, bool is_congested)
{
	if (duty->rule != RULE_BUDGET)
		return duty->rule == RULE_ALWAYS ? DUTY_ADMIT : DUTY_DEFER;
	/* It mostly fits in what is left, and is judged soon enough if not. */
	if (duty->is_sparse)
		return DUTY_ADMIT;
	if (is_one_of_all || lacks_slot(duty, governor) || is_congested)
		return DUTY_DEFER;
	return governor__admits(governor) ? DUTY_ADMIT : DUTY_DEFER;
}

static bool would_fit(const struct duty_state *duty, const struct governor *governor,
		      const struct duty_stretch *stretch)
{
	/* No burst will ever tell for one that runs so little, so it gets one try. */
	if (needs_slot(duty, governor) && !duty->was_evicted &&
	    !is_busy(stretch->wall_ns, stretch->work_ns))
		return true;
	return stretch->would_cost_ns <= governor->budget * QUIET_SHARE * (double)stretch->wall_ns;
}

static enum duty_event judge_in_bursts(struct duty_state *duty, const struct governor *governor,
				       const struct duty_stretch *stretch)
{
	if (lacks_slot(duty, governor) || (needs_slot(duty, governor) && stretch->work_ns <= 0))
		return DUTY_KEEP;
	duty->quiet_ns = would_fit(duty, governor, stretch) ? duty->quiet_ns + stretch->wall_ns : 0;
	return duty->quiet_ns >= QUIET_NS && stretch->can_turn_on && governor__admits(governor)
		       ? DUTY_ADMIT
		       : DUTY_KEEP;
}

static enum duty_event judge_always(struct duty_state *duty, const struct governor *governor,
				    const struct duty_stretch *stretch)
{
	if (duty->is_sparse ? governor__evicts_slowly(governor, &duty->overrun_ns, duty->spent_ns,
						      stretch->wall_ns, stretch->spenders)
			    : governor__evicts(governor, duty->spent_ns, stretch->wall_ns,
					       stretch->spenders))
		return DUTY_EVICT;
	if (lacks_slot(duty, governor) && !stretch->follows_blocks &&
	    stretch->idle_ns > SLOT_IDLE_NS)
		return DUTY_DEFER;
	return DUTY_KEEP;
}

enum duty_event duty__judge(struct duty_state *duty, const struct governor *governor,
			    const struct duty_stretch *stretch)
{
	enum duty_event event = DUTY_KEEP;

	if (duty__is_evictable(duty))
		event = judge_always(duty, governor, stretch);
	else if (duty->rule == RULE_BUDGET && duty->now == DUTY_BURSTS)
		event = judge_in_bursts(duty, governor, stretch);
	duty->spent_ns = 0;
	return event;
}

static enum duty duty_after(enum duty now, enum duty_event event)
{
	switch (event) {
	case DUTY_ADMIT:
		return DUTY_ALWAYS;
	case DUTY_DEFER:
	case DUTY_EVICT:
		return DUTY_BURSTS;
	case DUTY_STOP:
		return DUTY_OFF;
	default:
		return now;
	}
}

bool duty__apply(struct duty_state *duty, struct governor *governor, enum duty_event event)
{
	enum duty next = duty_after(duty->now, event);

	if (next == duty->now)
		return false;
	governor->slots_taken -= duty__holds_slot(duty, governor);
	duty->now = next;
	governor->slots_taken += duty__holds_slot(duty, governor);
	duty->was_evicted |= event == DUTY_EVICT;
	duty->overrun_ns = 0;
	duty->quiet_ns = 0;
	return true;
}

double duty__window_priority(const struct duty_state *duty, const struct governor *governor,
			     uint64_t wall_ns, double work_ns)
{
	if (duty->now != DUTY_BURSTS || (governor->is_host_wide && !is_busy(wall_ns, work_ns)))
		return 0;
	return governor->is_host_wide && duty->is_sparse ? SPARSE_PRIORITY : 1;
}
