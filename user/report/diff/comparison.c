#include "report/diff/comparison.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "profile/censuses.h"
#include "util/clock.h"

#define STANDARD_ERRORS 2
/* Of each side: together they cover a factor of 2.5 between two estimates from bursts. */
#define BURST_SLACK 0.43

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

static int check_alike(struct comparison *comparison, const struct profile *old,
		       const struct profile *new, struct error *error)
{
	enum side census = profile__is_census(old) ? OLD : NEW;

	if (profile__is_census(old) != profile__is_census(new)) {
		error__set(error, -EINVAL,
			   "%s is a census and %s is a trace, so they cannot be compared",
			   comparison->names[census], comparison->names[!census]);
		return error__cure(error, -EINVAL, "give two censuses, or two traces");
	}
	if (includes_garbage(old) != includes_garbage(new))
		comparison->warning =
			"Only one of the censuses includes garbage, so a change may be nothing but garbage. Take both without --now.";
	return 0;
}

int comparison__init(struct comparison *comparison, struct profile *old, const struct profile *new,
		     struct error *error)
{
	size_t first_new = old->processes.count, all = first_new + new->processes.count;

	if (check_alike(comparison, old, new, error))
		return -EINVAL;
	comparison->old_processes = first_new;
	comparison->seconds[OLD] = (double)old->duration_ns / NS_PER_S;
	comparison->seconds[NEW] = (double)new->duration_ns / NS_PER_S;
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
	profile__merge(old, new);
	if (comparison->warning)
		profile__note(old, comparison->warning);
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

double comparison__scale(const struct comparison *comparison, enum side side, enum metric metric)
{
	return metric__info(metric)->is_level ? 1 : 1 / comparison->seconds[side];
}

void change__add_site(struct change *change, enum side side, const struct source *source,
		      const struct site *site, enum unit unit, double scale)
{
	double value = site__value(site, unit) * scale;
	double samples = fmax((double)site->weight.samples, 1);
	/*
	 * A block that stands for itself alone is no sample. A pause varies from run to run
	 * anyway.
	 */
	double unseen =
		unit == UNIT_NANOSECONDS ? 1 : fmax(1 - samples / fmax(site->weight.objects, 1), 0);

	change->values[side] += value;
	change->variance += value * value / samples * unseen;
	if (source->certainty == CERTAINTY_SHARES_ONLY)
		change->slack = INFINITY;
	else if (source->is_rough)
		change->slack += value * BURST_SLACK;
}

void change__add(struct change *change, const struct change *more)
{
	change->values[OLD] += more->values[OLD];
	change->values[NEW] += more->values[NEW];
	change->variance += more->variance;
	change->slack += more->slack;
}

static void add_source(struct change *total, enum side side, struct source *source, enum unit unit,
		       double scale)
{
	struct change part = { 0 };
	struct site site;

	while (site_iter__next(&source->sites, &site))
		change__add_site(&part, side, source, &site, unit, scale);
	if (source->has_exact_total)
		part.variance = part.slack = 0;
	if (source->certainty == CERTAINTY_SHARES_ONLY)
		part.values[side] = NAN;
	change__add(total, &part);
}

struct change comparison__total(const struct comparison *comparison, const struct profile *profile,
				enum metric metric)
{
	const struct metric_info *info = metric__info(metric);
	struct change total = { 0 };
	bool measured[SIDES] = { 0 };

	if (info->unit == UNIT_NANOSECONDS)
		return comparison__paused(comparison, profile, NULL);
	for (size_t i = 0; i < profile->processes.count; i++) {
		enum side side = comparison__side(comparison, i);
		source_list sources = { 0 };

		info->find_sources(profile->processes.items[i], info->unit, &sources);
		vec_for_each(source, &sources)
			add_source(&total, side, source, info->unit,
				   comparison__scale(comparison, side, metric));
		measured[side] |= sources.count > 0;
		vec_free(&sources);
	}
	for (int side = OLD; side < SIDES; side++)
		total.values[side] = measured[side] ? total.values[side] : NAN;
	return total;
}

/* Another run would have had a few pauses more or fewer of each length. */
static double sum_of_squares(const struct histogram *lengths)
{
	double sum = 0;

	if (histogram__bucketed(lengths) < lengths->count)
		return (double)lengths->total * (double)lengths->max;
	vec_for_each(bucket, &lengths->buckets)
		sum += (double)bucket->count * pow((double)bucket__low(bucket), 2);
	return sum;
}

struct change comparison__paused(const struct comparison *comparison, const struct profile *profile,
				 const struct pause_profile *like)
{
	struct change change = { 0 };

	for (size_t i = 0; i < profile->processes.count; i++) {
		enum side side = comparison__side(comparison, i);
		double scale = 1 / comparison->seconds[side];

		vec_for_each(entry, &profile->processes.items[i]->pauses) {
			const struct pause_profile *kind = *entry;

			if (like ? kind->runtime != like->runtime || kind->kind != like->kind
				 : !kind->is_gc)
				continue;
			change.values[side] += (double)kind->lengths.total * scale;
			change.variance += sum_of_squares(&kind->lengths) * scale * scale;
		}
	}
	return change;
}

bool change__is_significant(const struct change *change)
{
	double difference = fabs(change->values[NEW] - change->values[OLD]);

	return difference > STANDARD_ERRORS * sqrt(change->variance) + change->slack +
				    1e-9 * change->values[OLD];
}

bool change__rose_by(const struct change *change, double share)
{
	return change->values[NEW] > change->values[OLD] * (1 + share) &&
	       change__is_significant(change);
}

struct figure change__format(const struct change *change)
{
	double old = change->values[OLD], new = change->values[NEW];
	struct figure figure;

	if (isnan(old) || isnan(new) || isinf(change->slack))
		return (struct figure){ "unknown" };
	if (old == new)
		return (struct figure){ "none" };
	if (old <= 0 || new <= 0)
		return old <= 0 ? (struct figure){ "new" } : (struct figure){ "gone" };
	snprintf(figure.text, sizeof(figure.text), "%+.*f%%", fabs(new / old - 1) < 0.1,
		 fmin((new / old - 1) * 100, 1e12));
	return figure;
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
