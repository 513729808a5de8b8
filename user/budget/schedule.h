/* When to look at the targets next, and when to open the next window. The caller tells the time. */
#pragma once

#include "budget/governor.h"

struct schedule {
	uint64_t updated_ns;
	double update_cost_ns;	 /* of late; it grows with the processes and their threads */
	uint64_t next_window_ns; /* 0 while no heap wants one */
	unsigned short random[3];
};

/* The time is the seed too. */
void schedule__init(struct schedule *schedule, uint64_t now);
void schedule__note_update(struct schedule *schedule, uint64_t now, double cost_ns);
/* When the next update is, for its own sake or that of a window, unless an alarm comes first. */
uint64_t schedule__due_ns(const struct schedule *schedule, const struct governor *governor);

/* After an update: whether any heap wants windows, and how long the targets were at work. */
void schedule__want_windows(struct schedule *schedule, struct governor *governor, bool is_wanted,
			    uint64_t at_work_ns, uint64_t now);
/* Whether one is due and can be afforded. One that cannot is skipped. */
bool schedule__take_window(struct schedule *schedule, const struct governor *governor,
			   uint64_t now);
