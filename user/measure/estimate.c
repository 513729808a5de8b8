#include "measure/estimate.h"

#include <math.h>

/* A window that found the process running for less saw little but its own edges. */
#define MIN_ON_CPU_NS 100000.0
/* Fewer do not time a trap better than the calibration did. */
#define MIN_ECHOES 8
/* Opening and closing a window interrupts the process: as a rule, and at most. */
#define USUAL_EDGE_NS 10000.0
#define EDGE_NS 25000.0
/* The size of the steps in which chance moves the sum of the long echoes. */
#define USUAL_INTERRUPT_NS 15000.0
/* How far off the cost of a trap may be: measured in this window, and taken from another. */
#define ECHO_ERROR 0.03
#define CALIBRATION_ERROR 0.3
/* A phase that no window has met may be this much denser than the rest. */
#define UNSEEN_DENSITY 3
/* A little more than for 95% of a normal scatter, since a short trace has few windows. */
#define STANDARD_ERRORS 2.2

/*
 * After a trap the branch predictor and the caches are cold, and no two misses overlap. Loops of
 * 13 ns to 2 µs a call lost between nothing and 0.3 of a trap to that, and ran up to 8 times
 * slower, or 30 times on an overloaded machine, where a window finds them just switched in. An
 * interpreter, whose code is large, runs up to twice as slowly for microseconds more.
 */
static const struct assumptions {
	double aftermath;   /* in traps */
	double warm_share;  /* of the time beyond that, which the same work takes untraced */
	double least_share; /* of the time between traps that is work, whatever the aftermath */
	double least_call_ns;
	double trap_errors;	 /* by which a trap costs more than was measured */
	double interrupt_errors; /* by which there were more interrupts than echoes suggest */
	double edge_work;	 /* scales the work that is thought to hide in a window's edges */
	double contention;	 /* threads that are slowed down get in each other's way less */
} assumptions[BOUND_COUNT] = {
	[BOUND_LOW] = { 0, 1, 1, 20, -1, -2, 2, 1.25 },
	[BOUND_LIKELY] = { 0.17, 1, 0.25, 12, 0, 0.5, 1, 1 },
	[BOUND_HIGH] = { 0.4, 0.6, 0.04, 5, 1, 2, 0.3, 0.85 },
};

void burst_estimate__init(struct burst_estimate *estimate, double trap_ns)
{
	*estimate = (struct burst_estimate){ .trap_ns = trap_ns, .trap_scale = 1 };
}

/* When the window is closed, `pending_ns` is the time after the last hit. */
static double on_cpu_ns(const struct cpu_tally *tally)
{
	return (double)(tally->lead_ns + tally->gap_ns + tally->long_gap_ns + tally->echo_ns +
			tally->pending_ns);
}

static double interrupt_share(const struct burst_estimate *estimate)
{
	return estimate->echo_ns > 0 ? estimate->long_echo_ns / estimate->echo_ns : 0;
}

/* Its calls are as a rule further apart than an interrupt is long. */
static bool is_sparse(const struct burst_estimate *estimate, const struct cpu_tally *tally)
{
	return (double)(tally->gap_ns + tally->long_gap_ns) >
	       MIN_INTERRUPT_TRAPS * estimate->trap_ns * (double)(tally->hits - tally->echoes);
}

/*
 * One interrupt takes longer than all the work in a dense window, and the traps make it a hundred
 * times as likely. So of the long gaps in all dense windows, only what exceeds the interrupts to be
 * expected is work. A sparse window may be of another phase, and has no part in that.
 */
static double work_in_long_gaps(const struct burst_estimate *estimate,
				const struct assumptions *assumed, const struct cpu_tally *tally)
{
	double error_ns = sqrt((estimate->long_echo_ns + USUAL_INTERRUPT_NS) * USUAL_INTERRUPT_NS);
	double long_echo_ns =
		fmax(estimate->long_echo_ns + assumed->interrupt_errors * error_ns, 0);

	if (estimate->echo_ns <= 0 || estimate->long_gap_ns <= 0 || is_sparse(estimate, tally))
		return 1;
	return fmax(1 - estimate->gap_ns * long_echo_ns / estimate->echo_ns / estimate->long_gap_ns,
		    0);
}

/*
 * A short stretch at a window's edge is nothing in a steady stream of calls, and most of the work
 * where they come in brief clumps. There, stretches that are a little longer are as common.
 */
static double work_in_edge(const struct burst_estimate *estimate, const struct assumptions *assumed,
			   double edge_ns)
{
	double chance = estimate->longer_edges / 2 / fmax(estimate->short_edges, 1);

	if (edge_ns >= EDGE_NS)
		return edge_ns - USUAL_EDGE_NS;
	return fmin(fmin(chance, 1) * assumed->edge_work * EDGE_NS / 2, EDGE_NS);
}

static double own_work_ns(const struct burst_estimate *estimate, const struct assumptions *assumed,
			  const struct cpu_tally *tally)
{
	double error = tally->echoes >= MIN_ECHOES ? ECHO_ERROR : CALIBRATION_ERROR;
	double traps_ns = (double)tally->gap_traps_ns * estimate->trap_scale *
			  (1 + assumed->trap_errors * error);
	double aftermath_ns = (double)tally->traps * assumed->aftermath * estimate->trap_ns;
	double between = (double)tally->gap_ns +
			 (double)tally->long_gap_ns * work_in_long_gaps(estimate, assumed, tally) -
			 traps_ns;

	between = fmax(between * assumed->least_share,
		       (between - aftermath_ns) * assumed->warm_share);
	between = fmax(between, assumed->least_call_ns * (double)(tally->traps + 1));
	/* The process's CPU clock runs on during interrupts. */
	return between * assumed->contention * (1 + interrupt_share(estimate)) +
	       work_in_edge(estimate, assumed, (double)tally->lead_ns) +
	       work_in_edge(estimate, assumed, (double)tally->pending_ns);
}

static void learn_from_edge(struct burst_estimate *estimate, double edge_ns)
{
	estimate->short_edges += edge_ns < EDGE_NS;
	estimate->longer_edges += edge_ns >= EDGE_NS && edge_ns < 3 * EDGE_NS;
}

static void learn(struct burst_estimate *estimate, const struct cpu_tally *tally)
{
	if (!tally->hits)
		return;
	learn_from_edge(estimate, (double)tally->lead_ns);
	learn_from_edge(estimate, (double)tally->pending_ns);
	if (tally->echoes < MIN_ECHOES || !tally->echo_traps_ns)
		return;
	estimate->trap_scale = (double)tally->echo_ns / (double)tally->echo_traps_ns;
	if (is_sparse(estimate, tally))
		return;
	estimate->gap_ns += (double)tally->gap_ns;
	estimate->long_gap_ns += (double)tally->long_gap_ns;
	estimate->echo_ns += (double)tally->echo_ns;
	estimate->long_echo_ns += (double)tally->long_echo_ns;
}

bool burst_estimate__add(struct burst_estimate *estimate, const struct cpu_tally *tallies,
			 int cpu_count, double cpu_ns, struct cpu_factor *factors)
{
	double on_cpu = 0, bytes = 0;

	for (int i = 0; i < cpu_count; i++)
		on_cpu += on_cpu_ns(&tallies[i]);
	if (on_cpu < MIN_ON_CPU_NS || cpu_ns <= 0)
		return false;
	for (int i = 0; i < cpu_count; i++) {
		const struct cpu_tally *tally = &tallies[i];
		double *by = factors[i].by;

		learn(estimate, tally);
		for (int bound = 0; bound < BOUND_COUNT; bound++) {
			by[bound] = fmax(cpu_ns * on_cpu_ns(tally) / on_cpu /
						 own_work_ns(estimate, &assumptions[bound], tally),
					 1);
			estimate->bytes[bound] += by[bound] * (double)tally->bytes;
		}
		bytes += by[BOUND_LIKELY] * (double)tally->bytes;
		estimate->objects += by[BOUND_LIKELY] * (double)tally->objects;
	}
	estimate->top_rate = fmax(estimate->top_rate, bytes / cpu_ns);
	estimate->bytes_squared += bytes * bytes;
	estimate->bytes_by_cpu += bytes * cpu_ns;
	estimate->cpu_squared += cpu_ns * cpu_ns;
	estimate->cpu_ns += cpu_ns;
	estimate->windows++;
	return true;
}

/* The errors of the method and of chance are independent, and both are factors. */
static double widen(double likely, double by_method, double log_of_chance)
{
	double log_of_method = log(by_method / likely);

	return likely * exp(copysign(hypot(log_of_method, log_of_chance), log_of_chance));
}

struct estimated_totals burst_estimate__totals(const struct burst_estimate *estimate, double cpu_ns)
{
	double likely = estimate->bytes[BOUND_LIKELY], rate = likely / estimate->cpu_ns;
	double stretch = fmax(cpu_ns / estimate->cpu_ns, 1);
	double variance = fmax(estimate->bytes_squared - 2 * rate * estimate->bytes_by_cpu +
				       rate * rate * estimate->cpu_squared,
			       0);
	/* Where a few dense windows hold most bytes, the truth may well hold one more of them. */
	double one_more = fmax(estimate->top_rate, UNSEEN_DENSITY * rate) * estimate->cpu_ns /
			  (double)estimate->windows;
	struct estimated_totals totals = { .objects = estimate->objects * stretch };
	double up;

	if (likely <= 0)
		return totals;
	up = log1p(one_more / likely) +
	     STANDARD_ERRORS * sqrt(variance + one_more * one_more) / (likely + one_more);
	totals.bytes[BOUND_LIKELY] = likely * stretch;
	totals.bytes[BOUND_HIGH] = widen(likely, estimate->bytes[BOUND_HIGH], up) * stretch;
	/* No window has seen what came after the last. */
	totals.bytes[BOUND_LOW] = widen(likely, estimate->bytes[BOUND_LOW],
					-STANDARD_ERRORS * sqrt(variance) / likely);
	return totals;
}
