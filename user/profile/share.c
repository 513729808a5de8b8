/*
 * With many samples, a share p of a total T has the variance ((1-p)² V_part + p² V_rest) / T². With
 * few, the errors of the two sums are lopsided, and a sum with no sample still has one. So each sum
 * gets the limits of a gamma distribution, its upper one as if it had one more heavy sample, and
 * the distances to those limits take the place of the two standard errors.
 */
#include "profile/share.h"

#include <math.h>

/* An error matters if it is more than a point, or more than half of a share. */
#define NOTABLE_ERROR 0.01
#define NOTABLE_RELATIVE_ERROR 0.5

/* Only that of the amount is kept. Objects are as unsure, and no surer than their samples allow. */
static double objects_variance(const struct weight *weight)
{
	double samples = fmax((double)weight->samples, 1);

	if (weight->variance <= 0 || weight->amount <= 0)
		return 0;
	return fmax(weight->variance * pow(weight->objects / weight->amount, 2),
		    weight->objects * (weight->objects - samples) / samples);
}

void site_sum__add_site(struct site_sum *sum, const struct site *site, bool of_objects)
{
	double value = of_objects ? site->weight.objects : site->weight.amount;
	double variance = of_objects ? objects_variance(&site->weight) : site->weight.variance;
	struct site_sum one = { .samples = site->weight.samples };

	if (stack_is_unattributed(site->stack))
		one.unattributed = value;
	else if (value > 0)
		one = (struct site_sum){ value, variance, 0, fmin(variance / value, value),
					 .samples = one.samples };
	site_sum__add(sum, &one);
}

void site_sum__add(struct site_sum *sum, const struct site_sum *more)
{
	sum->sampled += more->sampled;
	sum->variance += more->variance;
	sum->unattributed += more->unattributed;
	sum->heaviest = fmax(sum->heaviest, more->heaviest);
	sum->bias = MAX(sum->bias, more->bias);
	sum->samples = saturating_add(sum->samples, more->samples);
}

struct site_sum site_iter__sum(struct site_iter iter, bool of_objects)
{
	struct site_sum sum = { 0 };
	struct site site;

	while (site_iter__next(&iter, &site))
		site_sum__add_site(&sum, &site, of_objects);
	return sum;
}

/* In whole bytes, as a recording has them. */
struct range heap_profile__total(const struct heap_profile *heap)
{
	double bytes = round(heap->bytes), low = fmax(round(heap->bytes_low), 0);

	if (isnan(bytes))
		return (struct range){ NAN, low, NAN };
	if (!heap->estimated)
		return (struct range){ bytes, bytes, bytes };
	return (struct range){ bytes, low, round(heap->bytes_high) };
}

/* By the cube-root approximation of Wilson and Hilferty. */
static double gamma_quantile(double mean, double variance, double errors)
{
	double spread;

	if (mean <= 0)
		return 0;
	spread = sqrt(fmax(variance, 0)) / mean / 3;
	return mean * pow(fmax(1 - spread * spread + errors * spread, 0), 3);
}

struct range sum_range(double sum, double variance, double missed, double errors)
{
	double high = gamma_quantile(sum + missed, variance + missed * missed, errors);

	/* The approximation collapses where the error is many times the sum. */
	return (struct range){ sum, gamma_quantile(sum, variance, -errors),
			       fmax(high, sum + errors * sqrt(fmax(variance, 0))) };
}

/* Solves (1-p) A - p B = hypot((1-p) a, p b), where A may be lower by a and B higher by b. */
static double least_share(struct range part, struct range rest)
{
	double a = part.value - part.low, b = rest.high - rest.value;
	double odds_for = part.low * (part.value + a);
	double odds_against =
		part.value * rest.value + sqrt(b * b * odds_for + pow(a * rest.value, 2));

	if (b <= 0 && rest.value <= 0)
		return 1;
	return odds_for > 0 ? odds_for / (odds_for + odds_against) : 0;
}

struct range site_sum__share(const struct site_sum *part, const struct site_sum *whole,
			     double errors)
{
	double total = site_sum__value(whole),
	       value = total > 0 ? site_sum__value(part) / total : 0;
	/* Blocks that were all seen were not favoured. */
	double bias = part->variance > 0 ? whole->bias : 0;
	double others = fmax(whole->sampled - part->sampled, 0);
	struct range own = sum_range(part->sampled, part->variance + pow(bias * part->sampled, 2),
				     whole->heaviest, errors);
	struct range rest =
		sum_range(others, whole->variance - part->variance + pow(bias * others, 2),
			  whole->heaviest, errors);
	double low = part->sampled, high = part->sampled;

	if (total <= 0)
		return (struct range){ 0 };
	if (whole->variance > 0 && whole->sampled > 0) {
		/* How much has a stack at all is a matter of chance too. */
		double slack = errors * sqrt(whole->variance * whole->unattributed / total);

		low -= hypot(own.value - least_share(own, rest) * whole->sampled,
			     slack * own.value / whole->sampled);
		high += hypot(rest.value - least_share(rest, own) * whole->sampled,
			      slack * rest.value / whole->sampled);
	}
	return (struct range){ value, fmin(fmax(low, 0) / total, value),
			       fmax(fmin((high + whole->unattributed) / total, 1), value) };
}

struct range site_sum__likely_share(const struct site_sum *part, const struct site_sum *whole)
{
	struct range share = site_sum__share(part, whole, LIKELY_ERRORS);

	return part->sampled > 0 ? share : (struct range){ share.value, share.value, share.value };
}

struct figure share__format_range(struct range share)
{
	if (fmax(share.high - share.value, share.value - share.low) >
	    fmin(NOTABLE_ERROR, NOTABLE_RELATIVE_ERROR * share.value))
		return format_percent_range(share.low, share.high);
	return (struct figure){ "" };
}
