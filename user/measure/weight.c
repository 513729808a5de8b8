#include "measure/weight.h"

#include <math.h>

/* Slow paths favour some sizes of block: the standard error that this gives a stack's bytes. */
#define SLOW_PATH_BIAS 0.06

double sample_multiplicity(uint64_t size, uint64_t interval)
{
	return fmax((double)interval / (double)(size ?: 1), 1);
}

struct weight sample_weight(uint64_t size, uint64_t weight, uint64_t interval)
{
	double events = sample_multiplicity(weight, interval);
	double amount = events * (double)weight;

	return (struct weight){
		.amount = amount,
		.objects = events * (size ? sample_multiplicity(size, weight) : 1),
		.samples = 1,
		.variance = amount * fmax(amount - (double)size, 0),
	};
}

/* More samples do not average it out, so it grows with the square of the stack's bytes. */
double new_bias_variance(const struct weight *before, double bytes)
{
	return pow(SLOW_PATH_BIAS, 2) * bytes * (bytes + (before ? 2 * before->amount : 0));
}
