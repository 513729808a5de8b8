#include "trace/estimate.h"

#include <math.h>

#define MIN_ON_CPU_NS 100000.0
#define MIN_WINDOWS 8
#define MIN_ECHOES 8
/* Work after a trap starts cold, which an echo does not show: at half speed, losing up to this. */
#define AFTERMATH_NS 60.0
/* No allocator is called more often than this. */
#define MIN_CALL_NS 10.0
/* Opening and closing a window interrupts the process for up to this long. */
#define EDGE_NS 25000.0
/* Interrupts are few, so their expected time is rough; this much more is put down to them too. */
#define INTERRUPT_MARGIN 1.25
/* What remains of the distortion, however many windows there are. */
#define METHOD_SPREAD 2.5

/* When the window is closed, `pending_ns` is the time after the last hit. */
static double on_cpu_ns(const struct lane_tally *lane)
{
	return (double)(lane->lead_ns + lane->gap_ns + lane->long_gap_ns + lane->echo_ns +
			lane->pending_ns);
}

/*
 * One interrupt takes longer than all the work in a dense window, and the traps make it a hundred
 * times as likely. So of the long gaps, only what exceeds the interrupts to be expected is work.
 */
static double work_in_long_gaps(const struct burst_estimate *estimate)
{
	double interrupts;

	if (estimate->echo_ns <= 0 || estimate->long_gap_ns <= 0)
		return 1;
	interrupts = estimate->gap_ns * estimate->long_echo_ns / estimate->echo_ns;
	return fmax(1 - INTERRUPT_MARGIN * interrupts / estimate->long_gap_ns, 0);
}

static double own_work_ns(const struct burst_estimate *estimate, const struct lane_tally *lane)
{
	double between = (double)lane->gap_ns +
			 (double)lane->long_gap_ns * work_in_long_gaps(estimate) -
			 (double)lane->gaps * estimate->trap_ns;

	between = fmax(between / 2, between - (double)lane->gaps * AFTERMATH_NS);
	return fmax(between, MIN_CALL_NS * (double)(lane->gaps + 1)) +
	       fmax((double)lane->lead_ns - EDGE_NS, 0) +
	       fmax((double)lane->pending_ns - EDGE_NS, 0);
}

static void learn_from_echoes(struct burst_estimate *estimate, const struct lane_tally *lane)
{
	estimate->trap_ns = (double)lane->echo_ns / (double)lane->echoes;
	estimate->gap_ns += (double)lane->gap_ns;
	estimate->long_gap_ns += (double)lane->long_gap_ns;
	estimate->echo_ns += (double)lane->echo_ns;
	estimate->long_echo_ns += (double)lane->long_echo_ns;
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
			learn_from_echoes(estimate, lane);
		work = own_work_ns(estimate, lane);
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
