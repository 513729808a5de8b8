/*
 * There are two signs of a leak. One is blocks that have outlived all that their stack ever freed,
 * and that go on being added. That takes only a few samples, whatever else the stack allocates. The
 * other is for stacks that free old blocks too, as a growing table or buffer does: a level that
 * rises in each quarter of the trace, by more than sampling explains.
 */
#include "profile/live_trend.h"

#include <math.h>

#include "util/clock.h"

#define MIN_LEAK_SAMPLES 4
#define MIN_RISE_NS (100 * NS_PER_MS)
/* A survivor is this much older than any block that was freed. */
#define SURVIVOR_AGE 1.5
/* As parts of the trace: for how long survivors must have been added, and may since not have. */
#define MIN_SPAN 0.4
#define MAX_REST (1 / 3.0)
/* A shorter rest may be the gap between two batches. */
#define MIN_FINAL_REST 0.125
#define UNLIKELY 0.002
/* As parts of its level: the growth in the second half, and in the last quarter. */
#define MIN_LATE_GROWTH 0.25
#define MIN_FINAL_GROWTH 0.1
#define NEAR_RECORD 0.75
#define SIGNIFICANT 3 /* standard errors */
#define QUARTERS 4

unsigned int live_clock__epoch(const struct live_clock *clock)
{
	return clock->samples ? (unsigned int)((clock->samples - 1) / clock->epoch_samples) : 0;
}

void live_trend__add(struct live_trend *trend, const struct live_clock *clock, uint64_t time_ns)
{
	unsigned int epoch = live_clock__epoch(clock);

	trend->born[epoch]++;
	trend->highs[epoch] = fmaxf(trend->highs[epoch], (float)trend->now.amount);
	if (!trend->first_ns)
		trend->first_ns = trend->rose_ns = time_ns;
	if (trend->now.amount <= trend->record)
		return;
	time_ns = MAX(time_ns, trend->rose_ns);
	trend->longest_rest_ns = MAX(trend->longest_rest_ns, time_ns - trend->rose_ns);
	trend->record = trend->now.amount;
	trend->rose_ns = time_ns;
}

void live_trend__remove(struct live_trend *trend, const struct live_clock *clock, uint64_t serial)
{
	trend->born[serial / clock->epoch_samples]--;
	trend->longest_life = MAX(trend->longest_life, clock->samples - serial);
}

void live_trend__start_epoch(struct live_trend *trend, unsigned int epoch, bool join)
{
	for (size_t i = 0; join && i < MAX_EPOCHS; i++) {
		bool is_kept = i < MAX_EPOCHS / 2;

		trend->born[i] = is_kept ? trend->born[2 * i] + trend->born[2 * i + 1] : 0;
		trend->highs[i] = is_kept ? fmaxf(trend->highs[2 * i], trend->highs[2 * i + 1]) : 0;
	}
	trend->highs[epoch] = (float)trend->now.amount;
}

/* Times are in epochs. */
struct survivors {
	double count;
	double late_count; /* in the second half of the time from the first one on */
	double start;
	double span;
	double rest; /* since the last one, up to where blocks are too young to tell */
	double longest_gap;
};

static struct survivors find_survivors(const struct live_trend *trend,
				       const struct live_clock *clock)
{
	double end = ((double)clock->samples - SURVIVOR_AGE * (double)trend->longest_life) /
		     (double)clock->epoch_samples;
	struct survivors found = { 0 };

	end = trend->longest_life ? floor(end) : end;
	for (int epoch = 0; epoch < end; epoch++) {
		if (!trend->born[epoch])
			continue;
		if (!found.count)
			found.start = epoch;
		found.longest_gap = fmax(found.longest_gap, epoch - found.start - found.span);
		found.span = epoch + 1 - found.start;
		found.count += trend->born[epoch];
		found.late_count += epoch + 1 > (found.start + end) / 2 ? trend->born[epoch] : 0;
	}
	found.rest = fmax(end - found.start - found.span, 0);
	return found;
}

/* Of so long a rest, had they gone on as before. */
static double chance_of_rest(const struct survivors *found, double epochs)
{
	if (found->rest < MIN_FINAL_REST * epochs || found->rest <= 2 * found->longest_gap)
		return 1;
	return pow(found->span / (found->span + found->rest), found->count - 1);
}

static bool are_slowing(const struct survivors *found)
{
	return found->late_count < MIN_LATE_GROWTH * found->count &&
	       found->count - 2 * found->late_count > SIGNIFICANT * sqrt(found->count);
}

/* A program's start may take most of the samples, and leave few epochs for all that follows. */
static bool has_risen_for_long(const struct live_trend *trend, double traced_ns)
{
	uint64_t rise_ns = trend->rose_ns - trend->first_ns;

	return (double)rise_ns >= MIN_SPAN * traced_ns && trend->longest_rest_ns <= rise_ns / 2;
}

static enum trend judge_survivors(const struct live_trend *trend, const struct live_clock *clock,
				  double traced_ns, double *share)
{
	double epochs = (double)clock->samples / (double)clock->epoch_samples;
	struct survivors found = find_survivors(trend, clock);

	if (found.count < 2)
		return TREND_STEADY;
	if (chance_of_rest(&found, epochs) < UNLIKELY)
		return found.rest > found.span ||
				       chance_of_rest(&found, epochs) < UNLIKELY * UNLIKELY
			       ? TREND_STEADY
			       : TREND_UNSURE;
	/* A few samples may stand for many blocks. */
	if (found.count < MIN_LEAK_SAMPLES)
		return trend->now.variance > 0 && found.span > 1 ? TREND_UNSURE : TREND_STEADY;
	if ((found.span < MIN_SPAN * epochs && !has_risen_for_long(trend, traced_ns)) ||
	    found.rest > MAX_REST * epochs || are_slowing(&found))
		return TREND_UNSURE;
	*share = fmin(found.count * (epochs - found.start) / (found.span + found.rest) /
			      (double)trend->now.samples,
		      1);
	return TREND_RISING;
}

static enum trend judge_levels(const struct live_trend *trend, const struct live_clock *clock,
			       double *share)
{
	double lows[QUARTERS] = { INFINITY, INFINITY, INFINITY, INFINITY }, highs[QUARTERS] = { 0 };
	unsigned int epochs = live_clock__epoch(clock) + 1;
	double level = trend->now.amount, error = sqrt(fmax(trend->now.variance, 0));
	double late;

	for (unsigned int epoch = 0; epoch < epochs; epoch++) {
		unsigned int quarter = epoch * QUARTERS / epochs;

		lows[quarter] = fmin(lows[quarter], trend->highs[epoch]);
		highs[quarter] = fmax(highs[quarter], trend->highs[epoch]);
	}
	late = level - fmax(highs[0], highs[1]);
	if (epochs < 2 * QUARTERS || level < NEAR_RECORD * trend->record ||
	    late <= fmax(MIN_FINAL_GROWTH * level, SIGNIFICANT * error))
		return TREND_STEADY;
	/* The earlier level has an error too. */
	if (lows[2] <= highs[0] || lows[3] <= highs[1] ||
	    late < fmax(MIN_LATE_GROWTH * level, SIGNIFICANT * M_SQRT2 * error) ||
	    level - highs[2] < fmax(MIN_FINAL_GROWTH * level, error))
		return TREND_UNSURE;
	*share = fmin(2 * late / level, 1);
	return TREND_RISING;
}

enum trend live_trend__judge(const struct live_trend *trend, const struct live_clock *clock,
			     uint64_t now_ns, double *share)
{
	double traced_ns = (double)(now_ns - MIN(clock->first_ns, now_ns));
	double rest_ns = (double)(now_ns - MIN(trend->rose_ns, now_ns));
	enum trend result =
		trend->now.samples ? judge_survivors(trend, clock, traced_ns, share) : TREND_STEADY;

	if (result != TREND_RISING && trend->now.samples && trend->longest_life) {
		enum trend by_levels = judge_levels(trend, clock, share);

		result = MAX(result, by_levels);
	}
	/* Epochs stand still while nothing is allocated, and then only the time tells. */
	if (rest_ns > MAX_REST * traced_ns &&
	    rest_ns > SIGNIFICANT * (double)trend->longest_rest_ns)
		return !trend->longest_life && rest_ns > (1 - MIN_FINAL_REST) * traced_ns
			       ? TREND_STEADY
			       : MIN(result, TREND_UNSURE);
	return trend->rose_ns - trend->first_ns < MIN_RISE_NS ? MIN(result, TREND_UNSURE) : result;
}
