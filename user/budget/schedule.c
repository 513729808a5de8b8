#include "budget/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "util/clock.h"
#include "util/minmax.h"

/* Often enough for a status line to look alive. */
#define TICK_NS (100 * NS_PER_MS)
/* A few updates, so that one that was held up does not put off the next for long. */
#define UPDATE_COST_MEMORY 0.75

void schedule__init(struct schedule *schedule, uint64_t now)
{
	*schedule = (struct schedule){ .updated_ns = now };
	memcpy(schedule->random, &now, sizeof(schedule->random));
}

void schedule__note_update(struct schedule *schedule, uint64_t now, double cost_ns)
{
	schedule->updated_ns = now;
	schedule->update_cost_ns =
		schedule->update_cost_ns * UPDATE_COST_MEMORY + cost_ns * (1 - UPDATE_COST_MEMORY);
}

uint64_t schedule__due_ns(const struct schedule *schedule, const struct governor *governor)
{
	uint64_t gap_ns = MAX(TICK_NS, governor__update_gap_ns(governor, schedule->update_cost_ns));

	return MIN(schedule->updated_ns + gap_ns, schedule->next_window_ns ?: UINT64_MAX);
}

/* At random, so that windows cannot keep step with the program. Each takes an update too. */
static void plan_window(struct schedule *schedule, const struct governor *governor, uint64_t now)
{
	double gap = (double)MAX(governor__window_gap_ns(governor),
				 governor__update_gap_ns(governor, schedule->update_cost_ns));

	schedule->next_window_ns = now + (uint64_t)(gap * (0.5 + erand48(schedule->random)));
}

void schedule__want_windows(struct schedule *schedule, struct governor *governor, bool is_wanted,
			    uint64_t at_work_ns, uint64_t now)
{
	if (!is_wanted) {
		schedule->next_window_ns = 0;
		governor__rest(governor);
	} else if (!schedule->next_window_ns) {
		plan_window(schedule, governor, now);
	} else {
		governor__advance(governor, at_work_ns);
	}
}

bool schedule__take_window(struct schedule *schedule, const struct governor *governor, uint64_t now)
{
	if (!schedule->next_window_ns || now < schedule->next_window_ns)
		return false;
	plan_window(schedule, governor, now);
	return governor__allows_window(governor);
}
