#include "trace/estimate.h"

#include <math.h>

#define MIN_ON_CPU_NS 100000.0
#define MIN_WINDOWS 8
#define MIN_ECHOES 8
/* Work after a trap runs with cold predictors, which an echo does not show. */
#define AFTERMATH_NS 50.0
/* No allocator is called more often than this. */
#define MIN_CALL_NS 20.0
/* Opening and closing a window interrupts the process for up to this long. */
#define EDGE_NS 15000.0
/* What remains of the distortion, however many windows there are. */
#define METHOD_SPREAD 2.0

/* When the window is closed, `pending_ns` is the time after the last hit. */
static double on_cpu_ns(const struct lane_tally *lane)
{
	return (double)(lane->lead_ns + lane->gap_ns + lane->echo_ns + lane->pending_ns);
}

static double own_work_ns(const struct lane_tally *lane, double trap_ns)
{
	double between = (double)lane->gap_ns - (double)lane->gaps * (trap_ns + AFTERMATH_NS);

	return fmax(between, MIN_CALL_NS * (double)(lane->gaps + 1)) +
	       fmax((double)lane->lead_ns - EDGE_NS, 0) +
	       fmax((double)lane->pending_ns - EDGE_NS, 0);
}

bool burst_estimate__add(struct burst_estimate *estimate, const struct lane_tally *lanes,
			 int lane_count, double cpu_ns, double *factors)
{
	double on_cpu = 0, bytes = 0;
	bool blind = false;

	for (int i = 0; i < lane_count; i++)
		on_cpu += on_cpu_ns(&lanes[i]);
	if (on_cpu < MIN_ON_CPU_NS)
		return false;
	for (int i = 0; i < lane_count; i++) {
		const struct lane_tally *lane = &lanes[i];
		double work;

		if (lane->echoes >= MIN_ECHOES)
			estimate->trap_ns = (double)lane->echo_ns / (double)lane->echoes;
		work = own_work_ns(lane, estimate->trap_ns);
		blind |= lane->echoes < MIN_ECHOES &&
			 (double)lane->gaps * estimate->trap_ns > 2 * work;
		factors[i] = fmax(cpu_ns * on_cpu_ns(lane) / on_cpu / work, 1);
		bytes += factors[i] * (double)lane->bytes;
		estimate->objects += factors[i] * (double)lane->objects;
	}
	estimate->bytes += bytes;
	estimate->squares += bytes * bytes;
	estimate->cpu_ns += cpu_ns;
	estimate->windows++;
	estimate->blind_windows += blind;
	return true;
}

bool burst_estimate__totals(const struct burst_estimate *estimate, double cpu_ns,
			    struct estimated_totals *totals)
{
	double stretch, variance;

	if (estimate->windows < MIN_WINDOWS || estimate->blind_windows * 2 > estimate->windows ||
	    estimate->cpu_ns <= 0)
		return false;
	stretch = fmax(cpu_ns / estimate->cpu_ns, 1);
	variance = fmax(estimate->squares -
				estimate->bytes * estimate->bytes / (double)estimate->windows,
			0);
	totals->bytes = estimate->bytes * stretch;
	totals->objects = estimate->objects * stretch;
	totals->spread =
		METHOD_SPREAD * exp(estimate->bytes > 0 ? 2 * sqrt(variance) / estimate->bytes : 0);
	return true;
}
