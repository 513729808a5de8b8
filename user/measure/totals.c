#include "measure/totals.h"

#include <math.h>

/* The scatter of fewer tells nothing of their error. */
#define MIN_WINDOWS 8
/* With a wider range than this, no one figure means anything. */
#define MAX_RANGE 200
/* No loop of calls that a window could miss altogether is denser. */
#define DENSE_CALL_NS 15.0
/* The calls of a stretch are at least this far apart, however much of it traps seem to explain. */
#define MIN_CALL_NS 30.0
/* For a heap in which nothing has been counted. */
#define USUAL_BLOCK 64.0
/* A gap that is this short beside the rest is taken to be like it, within this factor. */
#define MAX_TYPICAL_GAP 0.25
#define GAP_SPREAD 10
/* How far samples are scaled up to a runtime's own count: those of every hit, and of bursts. */
#define MAX_SCALE 1.5
#define MAX_BURST_SCALE 10.0
/* Slow paths see the memory that is handed out, and miss up to this much of what is allocated. */
#define SLOW_PATH_SHORTFALL 0.1
/* No report shows a figure so finely. */
#define NEGLIGIBLE_ERROR 0.001
/* With more of the bytes in no sample, the sizes of the samples say nothing of the objects. */
#define MAX_UNSAMPLED_SHARE 0.25

void observations__note_rate(struct observations *seen, double bytes, double calls, double work_ns)
{
	if (seen->spans.is_on)
		seen->last_rate = bytes / fmax(work_ns, (calls + 1) * MIN_CALL_NS);
}

static double mean_size(const struct observations *seen)
{
	double objects = seen->counted.objects;

	return objects > 0 ? seen->counted.bytes / objects : USUAL_BLOCK;
}

static double over_counted(const struct observations *seen, double work_ns)
{
	return work_ns / fmax(seen->spans.on.work_ns, 1);
}

static struct estimated_totals extrapolate(const struct observations *seen)
{
	double likely = over_counted(seen, spans__gap_work_ns(&seen->spans));
	double most = over_counted(seen, spans__most_gap_work_ns(&seen->spans));

	return (struct estimated_totals){
		.bytes = { 0, seen->counted.bytes * likely,
			   seen->counted.bytes * most * GAP_SPREAD },
		.objects = seen->counted.objects * likely,
	};
}

/*
 * Windows can miss brief clumps, every one of them. Clumps are to be suspected as far as the rate
 * that drove the probes off is left unexplained.
 */
static double unseen_clumps(const struct observations *seen, double work_ns, double explained)
{
	double each_ns = work_ns / (double)seen->bursts.windows;
	double one_call = mean_size(seen) * work_ns / fmax((double)seen->window_ns, 1);
	double densest = mean_size(seen) / DENSE_CALL_NS * each_ns;

	return fmax(
		fmin(seen->leaving_rate * work_ns * MAX_SCALE - explained, RULE_OF_THREE * densest),
		RULE_OF_THREE * one_call);
}

struct estimated_totals totals__of_gap(const struct observations *seen)
{
	double most_ns = spans__most_gap_work_ns(&seen->spans);
	struct estimated_totals gap;
	double *bytes = gap.bytes;

	if (!spans__have_gap(&seen->spans))
		return (struct estimated_totals){ 0 };
	if (!seen->bursts.windows)
		return extrapolate(seen);
	gap = burst_estimate__totals(&seen->bursts, spans__gap_work_ns(&seen->spans));
	bytes[BOUND_HIGH] = burst_estimate__totals(&seen->bursts, most_ns).bytes[BOUND_HIGH];
	bytes[BOUND_HIGH] += unseen_clumps(seen, most_ns, bytes[BOUND_HIGH]);
	bytes[BOUND_HIGH] += seen->large_most + 2 * sqrt(seen->unseen_variance);
	bytes[BOUND_LIKELY] += seen->large.bytes;
	bytes[BOUND_LOW] += seen->large.bytes * (bytes[BOUND_LOW] + 1) / (bytes[BOUND_LIKELY] + 1);
	gap.objects += seen->large.objects;
	return gap;
}

static double coverage_of(const struct observations *seen)
{
	const struct spans *spans = &seen->spans;
	double watched = (double)(spans->on.wall_ns + seen->window_ns);
	double life =
		(double)(spans->on.wall_ns + spans->off.wall_ns + seen->late_ns + seen->missed_ns);

	return life > 0 ? fmin(watched / life, 1) : spans->is_on;
}

static double effective_samples(const struct observations *seen)
{
	return seen->squared_weights > 0 ? seen->weights * seen->weights / seen->squared_weights
					 : 0;
}

/* What may have got past the probes while they were on, or ought to have been. */
static double most_missed(const struct observations *seen)
{
	double requests =
		(double)seen->missed_ns / DENSE_CALL_NS + GAP_SPREAD * seen->lost_requests;
	double shortfall =
		seen->stride ? seen->stride + seen->counted.bytes * SLOW_PATH_SHORTFALL : 0;

	return requests * mean_size(seen) + shortfall;
}

struct heap_totals totals__from_probes(const struct observations *seen)
{
	double counted = seen->counted.bytes, error = 2 * sqrt(seen->variance) + seen->stride;
	double gap_share = over_counted(seen, spans__gap_work_ns(&seen->spans));
	bool has_gap = spans__have_gap(&seen->spans);
	bool has_windows = seen->bursts.windows >= MIN_WINDOWS;
	bool is_typical =
		seen->gap_is_typical && seen->spans.on.work_ns > 0 && gap_share <= MAX_TYPICAL_GAP;
	struct estimated_totals gap =
		has_gap && !has_windows && is_typical ? extrapolate(seen) : totals__of_gap(seen);
	struct heap_totals totals = {
		.bytes = counted + gap.bytes[BOUND_LIKELY],
		.objects = seen->counted.objects + gap.objects,
		.bytes_low = fmax(counted - error, 0),
		.bytes_high = counted + error + most_missed(seen) + gap.bytes[BOUND_HIGH],
		.estimated = has_gap || error > 0 || most_missed(seen) > 0,
		.has_gap = has_gap,
		.coverage = coverage_of(seen),
		.effective_samples = effective_samples(seen),
	};

	if (has_windows)
		totals.bytes_low += gap.bytes[BOUND_LOW];
	if (has_gap && !has_windows && !is_typical)
		totals.bytes = totals.objects = totals.bytes_high = NAN;
	else if (has_gap && totals.bytes_low > 0 &&
		 totals.bytes_high > totals.bytes_low * MAX_RANGE)
		totals.bytes = totals.objects = NAN;
	return totals;
}

struct heap_totals totals__from_count(const struct observations *seen, double least, double most,
				      double error)
{
	double notable_error = error > least * NEGLIGIBLE_ERROR ? error : 0;
	struct estimated_totals gap = { 0 };
	struct heap_totals totals = {
		.bytes = least,
		.bytes_low = fmax(least - notable_error, 0),
		.bytes_high = most + notable_error,
		.has_gap = spans__have_gap(&seen->spans),
		.coverage = coverage_of(seen),
		.effective_samples = effective_samples(seen),
	};
	double sampled, explained;

	totals.estimated = totals.has_gap || !(totals.bytes_high <= least);
	/* Without a window, no sample stands for the gap. */
	if (seen->bursts.windows)
		gap = totals__of_gap(seen);
	sampled = seen->counted.bytes + gap.bytes[BOUND_LIKELY];
	explained = seen->counted.bytes +
		    fmin(gap.bytes[BOUND_HIGH], gap.bytes[BOUND_LIKELY] * MAX_BURST_SCALE);
	/* A slow path that a program never takes must not have its bytes put down to the others. */
	if (least > explained * MAX_SCALE + UNSAMPLED_SLACK)
		totals.unsampled_bytes = least - sampled;
	/* What bursts missed is like what they saw. What takes no slow path may be anything. */
	if (sampled > 0 &&
	    (totals.has_gap || totals.unsampled_bytes <= least * MAX_UNSAMPLED_SHARE))
		totals.objects = round((seen->counted.objects + gap.objects) * least / sampled);
	else
		totals.objects = least > 0 ? NAN : 0;
	return totals;
}

/* Large blocks that were all seen keep their exact sum, and the other part has the rest. */
double totals__direct_part(const struct observations *pooled, const struct observations *direct,
			   double count)
{
	double unseen = count - direct->counted.bytes - pooled->counted.bytes;
	double claim = totals__of_gap(direct).bytes[BOUND_LIKELY];
	double other_claim = totals__of_gap(pooled).bytes[BOUND_LIKELY];
	double part = direct->counted.bytes;

	if (claim > 0 && unseen > 0)
		part += round(unseen * claim / (claim + other_claim));
	return fmin(part, count);
}
