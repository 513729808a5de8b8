/* The pauses of two traces, per second, and how many more or fewer another run might have had. */
#include <math.h>

#include "digest/diff/comparison.h"

/* Slices with fewer show only the chance in a count, which has its own range. */
#define SLICE_PAUSES_MIN 4

static bool is_like(const struct pause_profile *kind, const struct pause_profile *like)
{
	return like ? kind->runtime == like->runtime && kind->kind == like->kind : kind->is_gc;
}

static double sum_of_squares(const struct histogram *lengths)
{
	double sum = 0;

	if (histogram__bucketed(lengths) < lengths->count)
		return (double)lengths->total * (double)lengths->max;
	vec_for_each(bucket, &lengths->buckets)
		sum += (double)bucket->count * pow((double)bucket__low(bucket), 2);
	return sum;
}

struct slices {
	double counts[SLICES];
	double lengths[SLICES];
};

/* Each pause is placed by how long before its own process's end it came. */
static void slice(const struct comparison *comparison, const struct profile *profile,
		  const struct pause_profile *like, struct slices slices[SIDES])
{
	struct hashmap sides = { 0 };

	for (size_t i = 0; i < profile->processes.count; i++)
		hashmap__insert(&sides, (uintptr_t)profile->processes.items[i])->value =
			comparison__side(comparison, i);
	for (size_t i = 0; i < timeline__count(&profile->timeline); i++) {
		const struct pause_record *record = timeline__at(&profile->timeline, i);
		const struct process_profile *process = record->kind->process;
		enum side side = hashmap__insert(&sides, (uintptr_t)process)->value;
		double life_ns =
			(double)(process_profile__end_ns(process, profile) - process->start_ns);
		double kept_ns = fmin(life_ns, comparison->complete_ns[side]);
		double left_ns = (double)(int64_t)(process->start_ns - record->start_ns) + life_ns;
		double place = floor(left_ns / kept_ns * SLICES);

		if (!is_like(record->kind, like) || !(place >= 0 && place < SLICES))
			continue;
		slices[side].counts[(int)place]++;
		slices[side].lengths[(int)place] += (double)record->own_ns;
	}
	hashmap__clear(&sides);
}

static void set_side(struct change *change, enum side side, struct range sum, double drift,
		     const struct comparison *comparison)
{
	double scale = 1 / comparison->pause_seconds[side];
	double low = fmin(sum.low, sum.value / (1 + drift));

	change->values[side] = sum.value * scale;
	change->below[side] = (sum.value - low * (1 - comparison->time_slack[side])) * scale;
	change->above[side] = fmax(sum.high - sum.value, sum.value * drift) * scale;
}

void comparison__pauses(const struct comparison *comparison, const struct profile *profile,
			const struct pause_profile *like, const struct noise *noise,
			struct pause_changes *changes)
{
	struct histogram *lengths = changes->lengths;
	struct slices slices[SIDES] = { 0 };
	bool is_partial[SIDES] = { 0 };

	*changes = (struct pause_changes){ 0 };
	for (size_t i = 0; i < profile->processes.count; i++) {
		enum side side = comparison__side(comparison, i);

		is_partial[side] |= profile->processes.items[i]->has_unseen_pauses;
		vec_for_each(kind, &profile->processes.items[i]->pauses) {
			if (is_like(*kind, like))
				histogram__merge(&lengths[side], &(*kind)->lengths);
		}
	}
	slice(comparison, profile, like, slices);
	for (int side = OLD; side < SIDES; side++) {
		const struct histogram *own = &lengths[side];
		double count = (double)own->count, lost = (double)comparison->lost_pauses[side];
		double longest = (double)(own->count ? own : &lengths[!side])->max;
		struct range counts = sum_range(count, count, 1, noise->errors);
		struct range time =
			sum_range((double)own->total, sum_of_squares(own), longest, noise->errors);
		bool is_dense = count >= SLICES * SLICE_PAUSES_MIN;

		counts.high += is_partial[side] ? INFINITY : lost;
		time.high += is_partial[side] ? INFINITY : lost * longest;
		set_side(&changes->count, side, counts,
			 is_dense ? unsteadiness(slices[side].counts) : 0, comparison);
		set_side(&changes->time, side, time,
			 is_dense ? unsteadiness(slices[side].lengths) : 0, comparison);
	}
}

void pause_changes__clear(struct pause_changes *changes)
{
	for (int side = OLD; side < SIDES; side++)
		vec_free(&changes->lengths[side].buckets);
}
