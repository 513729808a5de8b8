#include "budget/governor.h"

#include <math.h>

#include "util/clock.h"

/* In seconds' worth of budget. */
#define FIRST_CREDIT 2.0
#define MAX_CREDIT 10.0
#define ADMISSION_CREDIT 1.0
#define MIN_ALLOWANCE 0.1
#define MAX_BURST_CREDIT 0.1
#define MAX_OVERRUN 2.0
#define MAX_LOAN 25.0
#define HEAD_START 2.0
#define HEAD_START_NS (1.5 * NS_PER_S)

/* The rest is kept for what cannot be measured, such as the target's TLB flushes. */
#define SPENDABLE 0.85
/* A process that is nearly idle still gets a window now and then. */
#define MIN_CPU_SHARE 0.1
/* Targets that use less of a CPU than this are idle, and may cost the budget's share of one. */
#define IDLE_SHARE 0.05
/* Up to this they get a part of that, so that a quiet service is still counted exactly. */
#define PARTLY_IDLE_SHARE 0.25
#define INCOME_MEMORY_NS (300.0 * NS_PER_MS)
/* More than this between two updates is no routine, but reading a file for the first time. */
#define ONE_OFF_NS (4 * NS_PER_MS)
#define REPAYMENT_SHARE 0.5

/* However cheap windows are, they get no closer than if each cost this. */
#define MIN_WINDOW_COST_NS (300.0 * NS_PER_US)
#define MIN_WINDOW_GAP_NS (3.0 * NS_PER_MS)
#define UNLIMITED_WINDOW_GAP_NS (20.0 * NS_PER_MS)
#define MAX_WINDOW_GAP_NS (300.0 * NS_PER_MS)

#define UPDATE_SHARE 0.25
#define MIN_UPDATE_ACTIVITY 0.5
#define MAX_UPDATE_GAP_NS (3.0 * NS_PER_S)

#define SAMPLE_RATE_PER_BUDGET 5000.0
/*
 * The rate is for stacks that take no longer than this. Deep or interpreted ones come more seldom.
 */
#define CHEAP_STACK_NS 40000.0
#define MIN_THRIFT 0.3
#define MIN_ACTIVITY 0.3
#define MIN_SAMPLE_RATE 20.0
#define MIN_SHARED_SAMPLE_RATE 3.0
#define MAX_SAMPLE_RATE 2000.0

static double worth_ns(const struct governor *governor, double seconds)
{
	return governor->budget * seconds * NS_PER_S;
}

double budget_base_ns(double wall_ns, double cpu_ns)
{
	return cpu_ns < IDLE_SHARE * wall_ns ? wall_ns : cpu_ns;
}

double credit_base_ns(double wall_ns, double cpu_ns)
{
	return fmax(budget_base_ns(wall_ns, cpu_ns), wall_ns - cpu_ns / PARTLY_IDLE_SHARE);
}

void governor__init(struct governor *governor, double budget)
{
	*governor = (struct governor){
		.budget = budget, .burst_income = budget * SPENDABLE, .activity = 1, .sharers = 1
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
	double repaid = fmin(governor->loan_ns, income * REPAYMENT_SHARE * (1 - lent));

	governor->credit_ns =
		fmin(governor->credit_ns + governor->budget * SPENDABLE * credit_base_ns(wall, cpu),
		     worth_ns(governor, MAX_CREDIT));
	governor->loan_ns -= repaid;
	income -= repaid;
	governor->burst_credit_ns =
		fmin(governor->burst_credit_ns + income, worth_ns(governor, MAX_BURST_CREDIT));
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
	double wanted = governor->loan_ns + ns;

	governor->loan_ns = fmin(wanted, worth_ns(governor, MAX_LOAN));
	return wanted - governor->loan_ns;
}

void governor__advance(struct governor *governor, uint64_t wall_ns)
{
	double lent = governor->head_start_ns * -expm1(-(double)wall_ns / HEAD_START_NS);

	governor->head_start_ns -= lent;
	governor->burst_credit_ns += lent;
	borrow(governor, lent);
}

void governor__pay_pauses(struct governor *governor, double ns)
{
	borrow(governor, ns);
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

void governor__pay_tracer(struct governor *governor, uint64_t ns)
{
	governor->burst_credit_ns -= fmin(borrow(governor, (double)ns), ONE_OFF_NS);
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
	return fmax(governor->credit_ns, worth_ns(governor, MIN_ALLOWANCE));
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
	double rate =
		governor->budget * SAMPLE_RATE_PER_BUDGET * fmax(governor->activity, MIN_ACTIVITY);

	if (!governor->budget)
		return MAX_SAMPLE_RATE;
	rate *= fmax(CHEAP_STACK_NS / fmax(stack_ns, CHEAP_STACK_NS), MIN_THRIFT);
	rate = fmax(rate, MIN_SAMPLE_RATE) / governor->sharers;
	return fmin(fmax(rate, MIN_SHARED_SAMPLE_RATE), MAX_SAMPLE_RATE);
}
