#include "budget/governor.h"

#include <math.h>

#include "util/clock.h"

/* These are in seconds' worth of budget. A short run is counted exactly, and so is a rare clump. */
#define FIRST_CREDIT 2.0
#define MAX_CREDIT 10.0
/* A heap that was admitted with less would be evicted again at once. */
#define ADMISSION_CREDIT 1.0
/* One update's worth: alarms come no more often, and idle time buys no more windows in a row. */
#define TICK_CREDIT 0.1
/* A collection makes the hits of slow paths come in clumps of up to this. */
#define MAX_OVERRUN 2.0
/* Enough for a costly start. What goes beyond it holds up the windows at once. */
#define MAX_DEBT 25.0
/* Lent to the first windows over about this time, so that a short run has some. */
#define HEAD_START 2.0
#define HEAD_START_NS (1.5 * NS_PER_S)

/* In a host-wide trace, the rest is for analysing many files and for serving what was found. */
#define HOST_BUDGET_SHARE 0.5
/*
 * There, a process that pauses wildly must not leave all heaps without bursts. So its probes, and
 * the loop that reads them, are charged no more than these parts of the budget.
 */
#define HOST_PAUSE_SHARE 0.15
#define HOST_LOOP_SHARE 0.35

/* The rest is kept for what cannot be measured, such as the target's TLB flushes. */
#define SPENDABLE 0.85
/* A process that is nearly idle still gets a window now and then. */
#define MIN_CPU_SHARE 0.1
/* Targets that use less of a CPU than this are idle, and may cost the budget's share of one. */
#define IDLE_SHARE 0.05
/* Up to this they get a part of that, so that a quiet service is still counted exactly. */
#define PARTLY_IDLE_SHARE 0.25
/* "Of late" is the last few updates. */
#define INCOME_MEMORY_NS (300.0 * NS_PER_MS)
/* More than this between two updates is no routine, but reading a file for the first time. */
#define ONE_OFF_NS (4 * NS_PER_MS)
/* Of the income, so that windows go on while a debt is paid off. */
#define REPAYMENT_SHARE 0.5

/* However cheap windows are, they get no closer than if each cost this. */
#define MIN_WINDOW_COST_NS (300.0 * NS_PER_US)
/* However large the budget, the probes of one window need time to come off. */
#define MIN_WINDOW_GAP_NS (3.0 * NS_PER_MS)
/* With no budget, they come about as often as at the default one. */
#define UNLIMITED_WINDOW_GAP_NS (20.0 * NS_PER_MS)
/* A longer debt is waited out in steps, since the income may change. */
#define MAX_WINDOW_GAP_NS (300.0 * NS_PER_MS)

/* Looking at the targets takes at most this part of the budget, of at least so much of a CPU, */
#define UPDATE_SHARE 0.25
#define MIN_UPDATE_ACTIVITY 0.5
/* unless the figures would grow staler than this. */
#define MAX_UPDATE_GAP_NS (3.0 * NS_PER_S)

/* 100 stacks a second at 2%. At CHEAP_STACK_NS each, they take a fifth of the budget. */
#define SAMPLE_RATE_PER_BUDGET 5000.0
#define CHEAP_STACK_NS 40000.0
/* Stacks that are slow to name lower the rate, as does an idle target; each down to this. */
#define MIN_RATE_FACTOR 0.3
/* A few seconds must give a ranking: for all processes together, and a rough one for each. */
#define MIN_SAMPLE_RATE 20.0
#define MIN_SHARED_SAMPLE_RATE 3.0
/* What the sample ring carries with ease. */
#define MAX_SAMPLE_RATE 2000.0

/* What the first windows, and those with reading symbols and the first credit, take regardless. */
#define FIRST_WINDOWS_NS (100.0 * NS_PER_MS)
#define ONE_OFF_COSTS_NS (300.0 * NS_PER_MS)
/* The costs themselves are not known more closely. */
#define NOTABLE_OVERRUN 1.25

static double worth_ns(const struct governor *governor, double seconds)
{
	return governor->budget * seconds * NS_PER_S;
}

double budget_base_ns(double wall_ns, double cpu_ns)
{
	return cpu_ns < IDLE_SHARE * wall_ns ? wall_ns : cpu_ns;
}

/* The same for probes on every call, which targets that mostly idle get more of. */
static double credit_base_ns(double wall_ns, double cpu_ns)
{
	return fmax(budget_base_ns(wall_ns, cpu_ns), wall_ns - cpu_ns / PARTLY_IDLE_SHARE);
}

void governor__init(struct governor *governor, double budget, bool is_host_wide)
{
	budget *= is_host_wide ? HOST_BUDGET_SHARE : 1;
	*governor = (struct governor){
		.budget = budget,
		.is_host_wide = is_host_wide,
		.burst_income = budget * SPENDABLE,
		.activity = 1,
		.sharers = 1,
	};
	governor->credit_ns = worth_ns(governor, FIRST_CREDIT);
	governor->head_start_ns = worth_ns(governor, HEAD_START);
}

void governor__earn(struct governor *governor, uint64_t wall_ns, uint64_t target_cpu_ns)
{
	double wall = (double)wall_ns, cpu = (double)target_cpu_ns;
	double income = governor->budget * SPENDABLE * fmax(cpu, wall * MIN_CPU_SHARE);
	double lent =
		governor->budget ? governor->head_start_ns / worth_ns(governor, HEAD_START) : 0;
	double repaid = fmin(governor->debt_ns, income * REPAYMENT_SHARE * (1 - lent));

	governor->credit_ns =
		fmin(governor->credit_ns + governor->budget * SPENDABLE * credit_base_ns(wall, cpu),
		     worth_ns(governor, MAX_CREDIT));
	governor->debt_ns -= repaid;
	income -= repaid;
	governor->burst_credit_ns =
		fmin(governor->burst_credit_ns + income, worth_ns(governor, TICK_CREDIT));
	governor->burst_income =
		(governor->burst_income * INCOME_MEMORY_NS + income) / (INCOME_MEMORY_NS + wall);
	governor->activity =
		(governor->activity * INCOME_MEMORY_NS + fmin(cpu, wall * governor->sharers)) /
		(INCOME_MEMORY_NS + wall);
}

void governor__share(struct governor *governor, uint64_t wall_ns, unsigned int processes)
{
	double wall = (double)wall_ns;

	governor->sharers = (governor->sharers * INCOME_MEMORY_NS + fmax(processes, 1) * wall) /
			    (INCOME_MEMORY_NS + wall);
}

/* Returns what is over the limit. */
static double borrow(struct governor *governor, double ns)
{
	double wanted = governor->debt_ns + ns;

	governor->debt_ns = fmin(wanted, worth_ns(governor, MAX_DEBT));
	return wanted - governor->debt_ns;
}

void governor__advance(struct governor *governor, uint64_t wall_ns)
{
	double lent = governor->head_start_ns * -expm1(-(double)wall_ns / HEAD_START_NS);

	governor->head_start_ns -= lent;
	governor->burst_credit_ns += lent;
	borrow(governor, lent);
}

void governor__pay_pauses(struct governor *governor, double ns, double work_ns)
{
	if (governor->is_host_wide)
		borrow(governor, fmin(ns, HOST_PAUSE_SHARE * governor->budget * work_ns));
}

void governor__pay_upkeep(struct governor *governor, double ns)
{
	governor->credit_ns -= ns;
}

void governor__pay_counting(struct governor *governor, double ns)
{
	governor->credit_ns -= ns;
	borrow(governor, ns);
}

void governor__pay_bursts(struct governor *governor, double ns)
{
	governor->credit_ns -= ns;
	governor->burst_credit_ns -= ns;
}

void governor__pay_tracer(struct governor *governor, double loop_ns, double other_ns,
			  double work_ns)
{
	if (governor->is_host_wide && work_ns > 0)
		loop_ns = fmin(loop_ns, HOST_LOOP_SHARE * governor->budget * work_ns);
	governor->burst_credit_ns -= fmin(borrow(governor, loop_ns + other_ns), ONE_OFF_NS);
}

void governor__rest(struct governor *governor)
{
	governor->burst_credit_ns = fmax(governor->burst_credit_ns, 0);
}

bool governor__admits(const struct governor *governor)
{
	return !governor->budget || governor->credit_ns >= worth_ns(governor, ADMISSION_CREDIT);
}

bool governor__evicts(const struct governor *governor, double spent_ns, uint64_t wall_ns,
		      unsigned int heaps)
{
	return governor->budget && governor->credit_ns <= 0 &&
	       spent_ns * heaps > governor->budget * (double)wall_ns;
}

bool governor__evicts_slowly(const struct governor *governor, double *overrun_ns, double spent_ns,
			     uint64_t wall_ns, unsigned int heaps)
{
	double share_ns = governor->budget * (double)wall_ns / fmax(heaps, 1);

	*overrun_ns = fmax(*overrun_ns + spent_ns - share_ns, 0);
	return governor__evicts(governor, spent_ns, wall_ns, heaps) &&
	       *overrun_ns * governor->sharers > worth_ns(governor, MAX_OVERRUN);
}

double governor__allowance_ns(const struct governor *governor)
{
	return fmax(governor->credit_ns, worth_ns(governor, TICK_CREDIT));
}

static double time_to_solvency_ns(const struct governor *governor)
{
	double income = governor->burst_income + governor->head_start_ns / HEAD_START_NS;

	return governor->budget ? -governor->burst_credit_ns / income : 0;
}

bool governor__allows_window(const struct governor *governor)
{
	return time_to_solvency_ns(governor) < MAX_WINDOW_GAP_NS;
}

uint64_t governor__window_gap_ns(const struct governor *governor)
{
	double least = governor->budget
			       ? fmax(MIN_WINDOW_COST_NS / governor->budget, MIN_WINDOW_GAP_NS)
			       : UNLIMITED_WINDOW_GAP_NS;

	return (uint64_t)fmin(fmax(time_to_solvency_ns(governor), least), MAX_WINDOW_GAP_NS);
}

uint64_t governor__update_gap_ns(const struct governor *governor, double update_ns)
{
	double share =
		governor->budget * UPDATE_SHARE * fmax(governor->activity, MIN_UPDATE_ACTIVITY);

	return share ? (uint64_t)fmin(update_ns / share, MAX_UPDATE_GAP_NS) : 0;
}

double governor__sample_rate(const struct governor *governor, double stack_ns)
{
	/* The budget is a share of CPU time, so a target that gets half a CPU can afford half. */
	double rate = governor->budget * SAMPLE_RATE_PER_BUDGET *
		      fmax(governor->activity, MIN_RATE_FACTOR);

	if (!governor->budget)
		return MAX_SAMPLE_RATE;
	rate *= fmax(CHEAP_STACK_NS / fmax(stack_ns, CHEAP_STACK_NS), MIN_RATE_FACTOR);
	rate = fmax(rate, MIN_SAMPLE_RATE) / governor->sharers;
	return fmin(fmax(rate, MIN_SHARED_SAMPLE_RATE), MAX_SAMPLE_RATE);
}

double spending__allowed_ns(const struct spending *spending)
{
	return spending->budget * credit_base_ns(spending->wall_ns, spending->work_ns);
}

bool spending__probes_overran(const struct spending *spending, bool in_bursts)
{
	return spending->probe_ns > spending->budget * fmax(spending->work_ns, spending->wall_ns) &&
	       spending->probe_ns > (in_bursts ? FIRST_WINDOWS_NS : 0);
}

bool spending__overran(const struct spending *spending)
{
	return spending->probe_ns + spending->tracer_ns >
	       spending__allowed_ns(spending) * NOTABLE_OVERRUN + ONE_OFF_COSTS_NS;
}
