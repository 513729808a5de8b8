/*
 * The budget, as two token buckets of CPU time.
 *
 * `credit` decides who may have probes on every call. It fills while the targets idle too, so a
 * quiet process is counted exactly even if it uses next to no CPU itself, and it is deep, so that
 * rare clumps of calls are too. `burst_credit` paces the windows. It fills with the CPU time that
 * the targets use. All else that tracing costs is a debt, which takes a part of that income.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct governor {
	double budget; /* a share of CPU time; 0 for no limit */
	bool is_host_wide;
	unsigned int slots_taken; /* as budget/duty.c counts them */
	double credit_ns;
	double burst_credit_ns;
	double burst_income;  /* per nanosecond of late */
	double activity;      /* how many CPUs the targets have used of late */
	double sharers;	      /* how many processes have shared it of late */
	double head_start_ns; /* still to be lent to the first windows */
	double debt_ns;	      /* what is paid off over time */
};

/* What the budget is a share of, for targets that used so much CPU time in so long. */
double budget_base_ns(double wall_ns, double cpu_ns);

void governor__init(struct governor *governor, double budget, bool is_host_wide);
/* For a stretch of time, in which the targets did that much work of their own. */
void governor__earn(struct governor *governor, uint64_t wall_ns, uint64_t target_cpu_ns);
/* For the same stretch: how many processes ran, where they are to share the stacks. */
void governor__share(struct governor *governor, uint64_t wall_ns, unsigned int processes);
/* Pauses are not held to the budget. In a host-wide trace, those of a process leave less for
 * bursts. */
void governor__pay_pauses(struct governor *governor, double ns, double work_ns);
/* gctrace's own time for a heap that is always on, which counts against its staying so. */
void governor__pay_upkeep(struct governor *governor, double ns);
/* Time that probes on allocators took: those that are always on; and all that windows cost. */
void governor__pay_counting(struct governor *governor, double ns);
void governor__pay_bursts(struct governor *governor, double ns);
/* The rest of gctrace's own CPU time, for a stretch in which the targets did so much work. */
void governor__pay_tracer(struct governor *governor, double loop_ns, double other_ns,
			  double work_ns);

/* While no heap is left to bursts, no debt builds up against those to come. */
void governor__rest(struct governor *governor);
/* For a stretch in which one was: lends to the first windows, so that a short run has some. */
void governor__advance(struct governor *governor, uint64_t wall_ns);

/* Whether there is enough to put one more heap on every call. */
bool governor__admits(const struct governor *governor);
/* Whether a heap that spent so much in that time, as one of `heaps`, must go over to bursts. */
bool governor__evicts(const struct governor *governor, double spent_ns, uint64_t wall_ns,
		      unsigned int heaps);
/* The same for slow paths, which may run up a little: a collection makes them come in clumps. */
bool governor__evicts_slowly(const struct governor *governor, double *overrun_ns, double spent_ns,
			     uint64_t wall_ns, unsigned int heaps);
/* How much a heap may spend before it is looked at again. */
double governor__allowance_ns(const struct governor *governor);

bool governor__allows_window(const struct governor *governor);
/* The mean time until the next one. */
uint64_t governor__window_gap_ns(const struct governor *governor);
/* The least time between two looks at the targets, if each takes so long. */
uint64_t governor__update_gap_ns(const struct governor *governor, double update_ns);
/* How many stacks a second one heap or collector should aim at, if each takes so long to name. */
double governor__sample_rate(const struct governor *governor, double stack_ns);

/* A whole trace, against the budget that the user gave. */
struct spending {
	double budget;
	double wall_ns;
	double work_ns; /* the targets' own */
	double probe_ns;
	double tracer_ns;
};

double spending__allowed_ns(const struct spending *spending);
/* Whether the allocation probes alone took too much, and whether all did together. */
bool spending__probes_overran(const struct spending *spending, bool in_bursts);
bool spending__overran(const struct spending *spending);
