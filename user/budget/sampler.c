#include "budget/sampler.h"

#include <math.h>

#include "util/clock.h"
#include "util/minmax.h"
#include "util/once.h"

/* In seconds' worth of samples. A run of n events gets about 2 * FIRST_PARTS * sqrt(n). */
#define FIRST_PARTS 0.03
#define MAX_PARTS 2.5
#define MAX_SPARE 1.0
/* With these, an aimed sampler's interval grows by half over the amount that it expects. */
#define AIMED_PARTS_PER_SAMPLE 2.5
#define AIMED_HEAD_START 2.0
/* A slow leak needs many samples to show in a short trace. One that is this long has enough. */
#define LIVE_FACTOR 8
#define LIVE_FADING_NS (10.0 * NS_PER_S)
/* So that the smallest heap still has a ranking. */
#define MIN_MINOR_FACTOR 0.2

void sampler__adapt(struct sampler *sampler, double rate)
{
	double parts = rate * FIRST_PARTS;

	*sampler = (struct sampler){
		.interval = 1,
		.max_parts = (uint64_t)ceil(rate * MAX_PARTS),
		.parts = (uint64_t)ceil(parts),
		.growth = (uint64_t)ceil(parts * parts * SAMPLER_GROWTH_UNIT),
		.spare = (int64_t)(rate * MAX_SPARE),
	};
}

void sampler__aim(struct sampler *sampler, double samples, double amount)
{
	double parts = ceil(samples * AIMED_PARTS_PER_SAMPLE);

	sampler__fix(sampler, amount * AIMED_HEAD_START / parts);
	sampler->parts = sampler->max_parts = (uint64_t)parts;
	sampler->amount = sampler->interval * sampler->parts;
}

void sampler__fix(struct sampler *sampler, double interval)
{
	*sampler = (struct sampler){ .interval = (uint64_t)fmin(fmax(interval, 1), MAX_INTERVAL) };
}

void sampler__steer(struct sampler *sampler, double rate, uint64_t wall_ns)
{
	double due = rate * (double)wall_ns / NS_PER_S;
	uint64_t events = READ_ONCE(sampler->events);
	double parts = (double)READ_ONCE(sampler->parts);
	double max_parts = ceil(rate * MAX_PARTS), kept, kept_events;

	if (!sampler->max_parts)
		return;
	if ((double)(events - MIN(sampler->steered_events, events)) <= due)
		WRITE_ONCE(sampler->spare, llround(fmin((double)READ_ONCE(sampler->spare) + due,
							rate * MAX_SPARE)));
	/* It takes two samples for each part to get here from nothing. */
	kept = pow(fmax(1 - due / (2 * parts), 0), 2);
	kept_events = round((double)events * kept);
	parts = sqrt(fmax(kept_events, 1) * (double)sampler->growth / SAMPLER_GROWTH_UNIT);
	sampler->steered_events = (uint64_t)kept_events;
	WRITE_ONCE(sampler->events, sampler->steered_events);
	WRITE_ONCE(sampler->amount, (uint64_t)((double)READ_ONCE(sampler->amount) * kept));
	WRITE_ONCE(sampler->max_parts, (uint64_t)max_parts);
	WRITE_ONCE(sampler->parts, (uint64_t)fmin(ceil(parts), max_parts));
}

double live_sampling_factor(double work_ns)
{
	return fmax(LIVE_FACTOR * fmin(LIVE_FADING_NS / fmax(work_ns, 1), 1), 1);
}

double minor_heap_sampling_factor(double bytes, double largest)
{
	return bytes < largest ? fmax(bytes / largest, MIN_MINOR_FACTOR) : 1;
}
