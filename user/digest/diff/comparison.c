#include "digest/diff/comparison.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "profile/censuses.h"
#include "profile/diagnose.h"
#include "util/clock.h"

/* Two runs of one piece of work may differ in length by this factor. */
#define LENGTH_JITTER 1.25
/* A process that uses this much of a core may well have wanted more than it got. */
#define BUSY_CORES 0.25
/* From here up, a site has changed only if it did by more than the CPU time. Its total still has.
 */
#define WORKING_CORES 0.1
#define NOTABLE_CPU_CHANGE 1.25
/* A total that may be this much higher is too rough to compare the rates of its sites. */
#define ROUGH_TOTAL 0.5
/* Shares need no total where one heap has nearly all. */
#define NEARLY_ALL 0.95

static bool is_one_program(const struct profile *profile, size_t from, size_t to)
{
	for (size_t i = from; i < to; i++) {
		if (profile->processes.items[i]->comm != profile->processes.items[from]->comm)
			return false;
	}
	return to > from;
}

static bool includes_garbage(const struct profile *profile)
{
	vec_for_each(process, &profile->processes) {
		const struct census *census = process_profile__current_census(*process);

		if (census && census->includes_garbage)
			return true;
	}
	return false;
}

static int check_alike(const struct comparison *comparison, const struct profile *old,
		       const struct profile *new, struct error *error)
{
	enum side census = profile__is_census(old) ? OLD : NEW;

	if (profile__is_census(old) == profile__is_census(new))
		return 0;
	error__set(error, -EINVAL, "%s is a census and %s is a trace, so they cannot be compared",
		   comparison->names[census], comparison->names[!census]);
	return error__cure(error, -EINVAL, "give two censuses, or two traces");
}

static bool has_pauses(const struct profile *profile)
{
	vec_for_each(process, &profile->processes) {
		if ((*process)->pauses.count)
			return true;
	}
	return false;
}

static void warn_of_differences(const struct comparison *comparison, struct profile *old,
				const struct profile *new)
{
	const double *cores = comparison->cores;

	if (cores[OLD] && cores[NEW] &&
	    fmax(cores[OLD], cores[NEW]) > NOTABLE_CPU_CHANGE * fmin(cores[OLD], cores[NEW]))
		diagnose_diff_cpu_changed(about_trace(old), cores[OLD], cores[NEW]);
	if (includes_garbage(old) != includes_garbage(new))
		diagnose_diff_one_has_garbage(about_trace(old));
	if (has_pauses(old) != has_pauses(new))
		diagnose_diff_one_lacks_pauses(about_trace(old), !has_pauses(old));
	if (old->is_filtered != new->is_filtered)
		diagnose_diff_one_filtered(about_trace(old), old->is_filtered);
}

static double cores_of(const struct profile *profile)
{
	double cpu_ns = 0;

	vec_for_each(process, &profile->processes)
		cpu_ns += (double)(*process)->cpu_ns;
	return profile->duration_ns ? cpu_ns / (double)profile->duration_ns : 0;
}

static double cpu_slack(double cores, double other_cores, double least)
{
	return cores >= least && other_cores ? 1 - other_cores / cores : 0;
}

/* The same work may have been done in less time, or more of it with more of the CPU. */
static double time_slack(const struct profile *own, const struct profile *other)
{
	double time = (double)own->duration_ns / (double)other->duration_ns;

	return fmax(time < 1 && time * LENGTH_JITTER > 1 ? 1 - time : 0,
		    cpu_slack(cores_of(own), cores_of(other), BUSY_CORES));
}

static void measure_side(struct comparison *comparison, enum side side, const struct profile *own,
			 const struct profile *other)
{
	const struct timeline *timeline = &own->timeline;

	comparison->seconds[side] = (double)own->duration_ns / NS_PER_S;
	comparison->pause_seconds[side] = profile__pauses_duration_ns(own) / NS_PER_S;
	comparison->time_slack[side] = time_slack(own, other);
	comparison->cores[side] = cores_of(own);
	comparison->lost_pauses[side] = own->lost.pauses;
	comparison->complete_ns[side] =
		timeline->dropped && timeline->complete_from_ns
			? (double)(int64_t)(own->start_ns + own->duration_ns -
					    timeline->complete_from_ns)
			: INFINITY;
}

int comparison__init(struct comparison *comparison, struct profile *old, const struct profile *new,
		     struct error *error)
{
	size_t first_new = old->processes.count, all = first_new + new->processes.count;

	if (check_alike(comparison, old, new, error))
		return -EINVAL;
	comparison->old_processes = first_new;
	measure_side(comparison, OLD, old, new);
	measure_side(comparison, NEW, new, old);
	for (int side = OLD; side < SIDES; side++) {
		if (comparison->seconds[side] > 0 || profile__is_census(old))
			continue;
		error__set(error, -EINVAL, "%s lasted no time, so it has no rates",
			   comparison->names[side]);
		return error__cure(error, -EINVAL, "record it again");
	}
	if (all > old->limits.processes) {
		error__set(error, -E2BIG, "the two have more than %zu processes",
			   old->limits.processes);
		return error__cure(error, -E2BIG, "narrow them down with `gctrace report --pid`");
	}
	warn_of_differences(comparison, old, new);
	profile__merge(old, new);
	/* One program on each side is the same program, even as app-v1 and app-v2. */
	if (is_one_program(old, 0, first_new) && is_one_program(old, first_new, all)) {
		for (size_t i = 0; i < first_new; i++)
			old->processes.items[i]->comm = old->processes.items[first_new]->comm;
	}
	return 0;
}

enum side comparison__side(const struct comparison *comparison, size_t process)
{
	return process < comparison->old_processes ? OLD : NEW;
}

/* Levels are compared as they are, and the rest as rates. */
void site_weigher__start(struct site_weigher *weigher, enum side side, const struct stack_set *set)
{
	const struct comparison *comparison = weigher->comparison;
	const struct change *total = &weigher->total;
	double drift = series__unsteadiness(set->progress);

	weigher->side = side;
	weigher->scale = 1;
	weigher->below = set->below;
	weigher->above = set->above;
	if (weigher->shared[side]) {
		weigher->scale = 1 / weigher->shared[side];
		weigher->below = weigher->above = 0;
	} else if (weigher->metric == METRIC_PAUSE_TIME) {
		weigher->scale = 1 / comparison->pause_seconds[side];
		weigher->below = total->below[side] / total->values[side];
		weigher->above = total->above[side] / total->values[side];
	} else if (!metric__info(weigher->metric)->is_level) {
		weigher->scale = 1 / comparison->seconds[side];
		weigher->below =
			1 - (1 - combine_below(set->below, drift / (1 + drift))) *
				    (1 - fmax(comparison->time_slack[side], weigher->slack[side]));
		weigher->above = hypot(set->above, drift);
	}
}

/* A side that measured nothing may have had any amount of any stack. */
static void mark_unknown(struct change *change, const struct change *total)
{
	for (int side = OLD; side < SIDES; side++) {
		if (isnan(change__value(total, side)))
			change->above[side] = INFINITY;
	}
}

struct change site_weigher__weigh(struct site_weigher *weigher, const struct site *site)
{
	enum unit unit = metric__info(weigher->metric)->unit;
	struct change change = { .has_stack = true };
	enum side side = weigher->side;
	struct site_sum one = { 0 };
	double value;

	site_sum__add_site(&one, site, unit == UNIT_OBJECTS);
	/* Even where each pause has its stack, another run would have a few more or fewer. */
	if (unit == UNIT_NANOSECONDS && one.sampled > 0) {
		one.variance += pow(one.sampled, 2) / fmax(site->weight.objects, 1);
		one.heaviest = fmin(one.variance / one.sampled, one.sampled);
	}
	one.sampled *= weigher->scale;
	one.unattributed *= weigher->scale;
	one.heaviest *= weigher->scale;
	one.variance *= pow(weigher->scale, 2);
	site_sum__add(&weigher->wholes[side], &one);
	value = change.values[side] = site_sum__value(&one);
	change.variances[side] = one.variance;
	/* How much has no stack is gctrace's doing, and not the program's. */
	change.below[side] = one.unattributed ?: value ? value * weigher->below : 0;
	change.above[side] = value ? value * weigher->above : 0;
	if (!weigher->shared[side])
		mark_unknown(&change, &weigher->total);
	return change;
}

void site_weigher__init(struct site_weigher *weigher, const struct comparison *comparison,
			const struct profile *profile, enum metric metric)
{
	*weigher = (struct site_weigher){ comparison, metric,
					  .total = comparison__total(comparison, profile, metric) };
	for (int side = OLD; side < SIDES; side++)
		weigher->slack[side] =
			cpu_slack(comparison->cores[side], comparison->cores[!side], WORKING_CORES);
}

void site_weigher__allow_shares(struct site_weigher *weigher, const struct profile *profile)
{
	const struct metric_info *info = metric__info(weigher->metric);
	double totals[SIDES] = { 0 }, largest[SIDES] = { 0 }, above[SIDES] = { 0 };

	for (size_t i = 0; i < profile->processes.count; i++) {
		enum side side = comparison__side(weigher->comparison, i);
		stack_set_list sets = { 0 };

		metric__find_sets(weigher->metric, profile->processes.items[i], &sets);
		vec_for_each(set, &sets) {
			double total = stack_set__total(set, info->unit);

			totals[side] += total;
			above[side] = total > largest[side] ? set->above : above[side];
			largest[side] = fmax(largest[side], total);
		}
		vec_free(&sets);
	}
	if (!info->is_level && fmax(above[OLD], above[NEW]) > ROUGH_TOTAL &&
	    largest[OLD] > NEARLY_ALL * totals[OLD] && largest[NEW] > NEARLY_ALL * totals[NEW])
		memcpy(weigher->shared, totals, sizeof(totals));
}

struct figure site_weigher__format(const struct site_weigher *weigher, double value)
{
	return weigher->shared[OLD] ? format_percent(value)
				    : change__format_value(value, weigher->metric);
}

struct noise site_weigher__noise(const struct site_weigher *weigher, size_t figures)
{
	struct noise noise = noise__of_details(figures);

	memcpy(noise.wholes, weigher->wholes, sizeof(noise.wholes));
	/* A total of 0 can have a range too, all of which may be any stack's. */
	for (int side = OLD; side < SIDES; side++) {
		if (!weigher->total.values[side] && isfinite(weigher->total.above[side]))
			noise.wholes[side].unattributed = weigher->total.above[side];
	}
	return noise;
}

static struct change time_paused(const struct comparison *comparison, const struct profile *profile)
{
	struct noise noise = noise__of_totals();
	struct pause_changes all;

	comparison__pauses(comparison, profile, NULL, &noise, &all);
	pause_changes__clear(&all);
	return all.time;
}

struct change comparison__total(const struct comparison *comparison, const struct profile *profile,
				enum metric metric)
{
	const struct metric_info *info = metric__info(metric);
	struct site_weigher weigher = { .comparison = comparison, .metric = metric };
	struct change total = { 0 };
	bool measured[SIDES] = { 0 };

	if (metric == METRIC_PAUSE_TIME)
		return time_paused(comparison, profile);
	for (size_t i = 0; i < profile->processes.count; i++) {
		enum side side = comparison__side(comparison, i);
		stack_set_list sets = { 0 };

		metric__find_sets(metric, profile->processes.items[i], &sets);
		vec_for_each(set, &sets) {
			double value;

			site_weigher__start(&weigher, side, set);
			value = stack_set__total(set, info->unit) * weigher.scale;
			total.values[side] += value;
			total.below[side] += value * weigher.below;
			total.above[side] +=
				isinf(weigher.above) ? INFINITY : value * weigher.above;
			total.above[side] += set->unseen * weigher.scale;
		}
		measured[side] |= sets.count > 0;
		vec_free(&sets);
	}
	for (int side = OLD; side < SIDES; side++)
		total.values[side] = measured[side] ? total.values[side] : NAN;
	return total;
}

double change__value(const struct change *change, enum side side)
{
	return isinf(change->above[side]) ? NAN : change->values[side];
}

struct figure change__format(const struct change *change)
{
	double old = change__value(change, OLD), new = change__value(change, NEW);

	if (isnan(old) || isnan(new))
		return (struct figure){ "unknown" };
	if (old == new)
		return (struct figure){ "none" };
	if (old <= 0 || new <= 0)
		return old <= 0 ? (struct figure){ "new" } : (struct figure){ "gone" };
	return format_figure("%+.*f%%", fabs(new / old - 1) < 0.1,
			     fmin((new / old - 1) * 100, 1e12));
}

struct figure change__format_value(double value, enum metric metric)
{
	const struct metric_info *info = metric__info(metric);
	struct figure figure;

	if (isnan(value))
		return (struct figure){ "unknown" };
	if (info->unit == UNIT_OBJECTS)
		figure = format_count((uint64_t)fmin(round(value), 0x1p63));
	else
		figure = info->unit == UNIT_BYTES ? format_size(value) : format_duration(value);
	if (!info->is_level)
		strncat(figure.text, "/s", sizeof(figure.text) - strlen(figure.text) - 1);
	return figure;
}
