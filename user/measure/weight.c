#include "measure/weight.h"

#include <math.h>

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
