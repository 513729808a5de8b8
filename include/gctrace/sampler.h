/*
 * Which events get a stack. Each is drawn by itself, with a chance of min(1, size / interval), so
 * no loop can fall into step with the sampler and the interval may change at any time.
 *
 * Nobody knows how long a run will be, and a few heavy samples at its end would outweigh all the
 * light ones before. So the interval is the sum of the sizes so far over a number of parts, which
 * grows as the square root of the number of events. The nth sample then weighs in proportion to n,
 * and wherever the run stops, its samples are worth three quarters as many equal ones.
 *
 * This compiles for BPF and for user space. CPUs update it without a lock, which at worst makes the
 * interval a little off; each sample carries the one that it was drawn with.
 */
#pragma once

#define MAX_INTERVAL (1U << 30)
#define SAMPLER_GROWTH_UNIT 256
/* One huge block must not leave all that follows it without samples. */
#define MAX_INTERVALS_PER_EVENT 16

struct sampler {
	__u64 interval;
	__u64 max_parts; /* 0 if the interval is fixed */
	__u64 parts;
	__u64 growth; /* parts squared per event, in SAMPLER_GROWTH_UNITs */
	__u64 events;
	__u64 amount;
	__s64 spare;	      /* so many more events are all taken */
	__u64 backoff;	      /* what sampler__backoff() says of the queue after the ring */
	__u64 steered_events; /* as user space last left them */
};

/* Counts an event, and returns the interval to draw it with. */
static inline __attribute__((always_inline)) __u64 sampler__count(struct sampler *sampler,
								  __u64 size)
{
	__u64 interval = sampler->interval, parts = sampler->parts;
	__u64 most = interval * MAX_INTERVALS_PER_EVENT;

	if (!sampler->max_parts)
		return interval;
	sampler->events++;
	sampler->amount += size < most ? size : most;
	if (parts < sampler->max_parts &&
	    parts * parts * SAMPLER_GROWTH_UNIT < sampler->events * sampler->growth)
		sampler->parts = ++parts;
	interval = sampler->amount / (parts ?: 1) + 1;
	sampler->interval = interval = interval < MAX_INTERVAL ? interval : MAX_INTERVAL;
	if (sampler->spare <= 0)
		return interval;
	sampler->spare--;
	return 1;
}

/*
 * By how much to stretch an adaptive interval while a ring or queue fills up: it then takes
 * ever fewer samples, each of which stands for more, and never overflows.
 */
static inline __attribute__((always_inline)) __u64 sampler__backoff(__u64 ring_size, __u64 used)
{
	/* The last eighth of the ring is not for samples. */
	__u64 room = ring_size / 8 * 7;
	__u64 sixteenths = used < room ? room * 8 / (room - used) : 0;

	if (used * 2 <= room)
		return 1;
	return sixteenths && sixteenths < 1 << 16 ? sixteenths * sixteenths / 256 : 1 << 24;
}
