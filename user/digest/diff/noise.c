#include "digest/diff/noise.h"

#include <math.h>

/* Together, 1 comparison in 20 of an unchanged program shows anything as changed. */
#define TOTAL_CHANCE 0.01
#define DETAILS_CHANCE 0.03
/* Lengths drift by about this much with the state of the machine, and buckets blur them too. */
#define LENGTH_DRIFT 1.1
/* The median distance between two normal values, in standard deviations of one. */
#define MEDIAN_STEP 0.954
/*
 * A rate drifts over longer times than a trace, so the mean of its slices is no surer than that of
 * two. The margin is 2.5 of those errors.
 */
#define STEADINESS_MARGIN (2.5 / M_SQRT2)
#define POINTS_MIN 5

static struct noise noise_at(double chance)
{
	double low = 0, high = 10;

	while (high - low > 1e-6)
		*(erfc((low + high) / 2 / M_SQRT2) > chance ? &low : &high) = (low + high) / 2;
	return (struct noise){ .chance = chance, .errors = high };
}

struct noise noise__of_totals(void)
{
	return noise_at(TOTAL_CHANCE);
}

struct noise noise__of_details(size_t figures)
{
	return noise_at(fmin(DETAILS_CHANCE / fmax((double)figures, 1), TOTAL_CHANCE));
}

void change__add(struct change *change, const struct change *more)
{
	for (int side = OLD; side < SIDES; side++) {
		change->values[side] += more->values[side];
		change->variances[side] += more->variances[side];
		change->below[side] += more->below[side];
		change->above[side] += more->above[side];
	}
	change->has_stack |= more->has_stack;
}

double combine_below(double a, double b)
{
	return a >= 1 || b >= 1 ? 1 : -expm1(-hypot(log1p(-fmax(a, 0)), log1p(-fmax(b, 0))));
}

static struct range range_of(const struct change *change, enum side side, const struct noise *noise)
{
	const struct site_sum *whole = &noise->wholes[side];
	double value = change->values[side], total = site_sum__value(whole);
	double below = change->below[side], above = change->above[side];

	if (change->has_stack) {
		struct site_sum part = { .sampled = value, .variance = change->variances[side] };
		struct range share = site_sum__share(&part, whole, noise->errors);

		below = value > 0 ? value * combine_below(below / value,
							  1 - share.low * total / value)
				  : 0;
		above = hypot(above, share.high * total - value);
	}
	return (struct range){ value, value - fmin(below, value), value + above };
}

bool change__is_real(const struct change *change, const struct noise *noise)
{
	enum side larger = change->values[NEW] > change->values[OLD] ? NEW : OLD;
	struct range more = range_of(change, larger, noise),
		     less = range_of(change, !larger, noise);

	return !isinf(more.high) &&
	       more.value - less.value >
		       hypot(more.value - more.low, less.high - less.value) + 1e-9 * more.value;
}

static double count_above(const struct histogram *lengths, double bound)
{
	size_t at = 0;

	return (double)(lengths->count -
			histogram__take_below(lengths, (uint64_t)fmin(ceil(bound), 0x1p63), &at));
}

/* Chernoff's bound on the chance of that many hits or more, in that many tries. */
static double chance_of_hits(double hits, double tries, double chance)
{
	double misses = tries - hits;

	if (hits <= tries * chance)
		return 1;
	return exp(-hits * log(hits / tries / chance) -
		   (misses ? misses * log(misses / tries / (1 - chance)) : 0));
}

/*
 * If nothing changed, each side has its share of the pauses that are longer than the lesser of the
 * two quantiles. That holds with any counts, though a longer trace has a higher maximum.
 */
bool quantile_changed(const struct histogram lengths[SIDES], double quantile,
		      const struct noise *noise)
{
	double old = histogram__quantile(&lengths[OLD], quantile);
	double new = histogram__quantile(&lengths[NEW], quantile);
	double bound = fmin(old, new) * LENGTH_DRIFT, hits, share;
	enum side larger = new > old ? NEW : OLD;

	if (isnan(old) || isnan(new) || fmax(old, new) <= bound)
		return false;
	hits = count_above(&lengths[larger], bound);
	share = (double)lengths[larger].count /
		((double)lengths[OLD].count + (double)lengths[NEW].count);
	return chance_of_hits(hits, hits + count_above(&lengths[!larger], bound), share) <
	       noise->chance / 2;
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

/* The median step ignores a program's phases, which another run would have too. */
static double unsteadiness_of(const double *slices, size_t count)
{
	double steps[SLICES], sum = slices[0];

	for (size_t i = 1; i < count; i++) {
		steps[i - 1] = fabs(slices[i] - slices[i - 1]);
		sum += slices[i];
	}
	qsort(steps, count - 1, sizeof(*steps), by_value);
	if (!(sum > 0))
		return 0;
	return STEADINESS_MARGIN * steps[(count - 2) / 2] / MEDIAN_STEP / (sum / (double)count);
}

double unsteadiness(const double slices[SLICES])
{
	return unsteadiness_of(slices, SLICES);
}

double series__unsteadiness(const time_series *totals)
{
	double rates[SLICES];
	size_t count;

	if (!totals || totals->count < POINTS_MIN)
		return 0;
	count = MIN(totals->count - 1, (size_t)SLICES);
	for (size_t i = 0; i < count; i++) {
		const struct point *from = &totals->items[i * (totals->count - 1) / count];
		const struct point *to = &totals->items[(i + 1) * (totals->count - 1) / count];

		rates[i] = fmax(to->bytes - from->bytes, 0) /
			   fmax((double)(int64_t)(to->time_ns - from->time_ns), 1);
	}
	return unsteadiness_of(rates, count);
}
