/* Holds all heaps to one budget: measures the costs for budget/, and carries out its decisions. */
#pragma once

#include "budget/schedule.h"
#include "trace/targets.h"

struct pacer {
	struct targets *targets;
	struct schedule schedule;
	VEC(struct tracee *) awake; /* scratch, within an update */
	uint64_t loop_cpu_ns; /* with the symbolizer's; these two as far as they are paid for */
	uint64_t workers_cpu_ns;
	double departed_work_ns; /* of processes that have ended since */
	int64_t unseen_cpu_ns; /* of descendants: what their parents were told, less what we read */
	bool any_departed;
	struct heap *bursting; /* whose window is being measured, or NULL */
};

void pacer__init(struct pacer *pacer, struct targets *targets);
void pacer__clear(struct pacer *pacer);

/* Whether a heap has spent its allowance, and must be judged at once. */
bool pacer__is_alarmed(const struct pacer *pacer);
uint64_t pacer__due_ns(const struct pacer *pacer);
/* Updates every process's figures, settles the accounts, and decides each heap's duty. */
void pacer__update(struct pacer *pacer);
/* The last update of a process that has ended. */
void pacer__retire(struct pacer *pacer, struct tracee *tracee);
/* Leaves every heap that is under the budget to bursts, which stop when gctrace does. */
void pacer__suspend(struct pacer *pacer);
/* Settles the accounts a last time, and says if the budget was broken. */
void pacer__finish(struct pacer *pacer);

/* If one is due, and can be afforded. */
void pacer__start_window(struct pacer *pacer);
bool pacer__window_is_done(const struct pacer *pacer);
bool pacer__has_window_on(const struct pacer *pacer, const struct tracee *tracee);
/* Once it is done, and the rings have been drained since. Its heap keeps it until it is weighed. */
void pacer__end_window(struct pacer *pacer);
