#include "trace/sampler.h"

#include <math.h>

#include "trace/kernel.h"
#include "util/clock.h"

/* In seconds' worth of samples. */
#define MAX_QUOTA 1.0
#define QUOTA_PER_DOUBLING 0.2

void sampler__adapt(struct sampler *sampler, double rate)
{
	*sampler = (struct sampler){
		.interval = 1,
		.quota = (int64_t)(rate * MAX_QUOTA),
		.refill = (uint64_t)ceil(rate * QUOTA_PER_DOUBLING),
	};
}

void sampler__fix(struct sampler *sampler, double interval)
{
	*sampler = (struct sampler){ .interval = (uint64_t)fmin(fmax(interval, 1), MAX_INTERVAL) };
}

void sampler__steer(struct sampler *sampler, double rate, uint64_t wall_ns, double amount)
{
	double wanted = rate * (double)wall_ns / NS_PER_S;
	double interval = (double)READ_ONCE(sampler->interval);
	double quota = (double)READ_ONCE(sampler->quota) + wanted;

	if (!sampler->refill)
		return;
	WRITE_ONCE(sampler->quota, llround(fmin(quota, rate * MAX_QUOTA)));
	/* Silence says nothing: the next clump may be as dense as the last. */
	if (quota > rate * MAX_QUOTA && amount > 0 && amount < wanted * interval)
		WRITE_ONCE(sampler->interval, (uint64_t)ceil(fmax(amount / wanted, interval / 4)));
}

double sample_multiplicity(uint64_t size, uint64_t interval)
{
	return fmax((double)interval / (double)(size ?: 1), 1);
}
