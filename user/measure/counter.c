#include "measure/counter.h"

#include <math.h>

#include "util/minmax.h"

/* Returns whether the reading has a poll that can be believed. */
static bool take_poll(struct runtime_counter *counter, const struct counter_reading *reading)
{
	struct seen_bytes seen = reading->seen;

	if (!reading->is_polled || reading->polled < counter->last_poll)
		return false;
	/*
	 * In a runtime that was there before us, what came before the counter could first be read
	 * is known from the probes alone.
	 */
	if (counter->was_polled)
		counter->last_step = reading->polled - counter->last_poll;
	else if (!counter->starts_at_zero)
		counter->first_poll =
			reading->polled -
			MIN((uint64_t)(seen.counted + seen.estimated), reading->polled);
	if (!counter->was_polled && !counter->starts_at_zero)
		counter->first_lag = reading->lag;
	counter->last_lag = reading->lag;
	counter->was_polled = true;
	counter->last_poll = reading->polled;
	counter->seen_at_last_poll = seen;
	counter->seen_at_last_poll.counted += reading->counted_since;
	return true;
}

/* Only what was counted is added to the last figure. */
static void add_tail(struct runtime_counter *counter, double polled, struct seen_bytes seen)
{
	double counted = fmax(seen.counted - counter->seen_at_last_poll.counted, 0);
	double estimated = seen.estimated - counter->seen_at_last_poll.estimated;
	double most = polled + fmax(counted + estimated, (double)counter->last_step);

	/* A hit may stand for bytes from before the poll, so a last report is the surer figure. */
	counter->has_tail = !counter->is_reported_at_end || counter->last_report < polled;
	if (!counter->has_tail)
		counter->last_lag = 0;
	if (counter->is_reported_at_end && counter->last_report > polled)
		counted = 0;
	/* Either may be the more recent. */
	counter->bytes = fmax(polled + counted,
			      counter->last_report +
				      fmax(seen.counted - counter->counted_at_last_report, 0));
	counter->unread = fmax(most - counter->bytes, 0);
}

void runtime_counter__add(struct runtime_counter *counter, const struct counter_reading *reading)
{
	bool is_current = take_poll(counter, reading);
	double polled = counter->earlier_bytes + (double)(counter->last_poll - counter->first_poll);

	counter->bytes = is_current ? fmax(reading->reported, polled) : reading->reported;
	counter->unread = 0;
	counter->has_tail = false;
	if (!counter->was_polled)
		return;
	if (is_current || reading->reported > counter->last_report) {
		counter->last_report = fmax(reading->reported, 0);
		counter->counted_at_last_report = reading->seen.counted + reading->counted_since;
	}
	if (!is_current)
		add_tail(counter, polled, reading->seen);
}

void runtime_counter__restart(struct runtime_counter *counter)
{
	counter->starts_at_zero = true;
	counter->earlier_bytes = counter->was_polled ? counter->bytes : 0;
	counter->first_poll = counter->last_poll = 0;
}

static struct heap_totals totals_of_part(const struct runtime_counter *counter,
					 const struct observations *seen, double bytes,
					 bool may_have_missed)
{
	double lag = (double)MAX(counter->first_lag, counter->last_lag), most;

	/* A count that is taken at each collection lags behind. */
	if (!counter->was_polled)
		bytes = fmax(bytes, seen->counted.bytes);
	most = bytes + (may_have_missed ? counter->unread : 0);
	/* One that only these probes take misses what came while they were off. */
	if (!counter->was_polled && counter->needs_heap_probes) {
		double by_probes = totals__from_probes(seen).bytes_high;

		most = by_probes < most ? most : by_probes;
	}
	return totals__from_count(seen, bytes, most,
				  fmax(counter->has_tail ? seen->stride : 0, lag));
}

void runtime_counter__totals(const struct runtime_counter *counter,
			     const struct observations *pooled, const struct observations *direct,
			     struct heap_totals *of_pooled, struct heap_totals *of_direct)
{
	bool has_gap = spans__have_gap(&pooled->spans);
	double large = direct ? totals__direct_part(pooled, direct, counter->bytes) : 0;

	if (direct)
		*of_direct = totals_of_part(counter, direct, large,
					    !has_gap && spans__have_gap(&direct->spans));
	/* Hits stand in for the last reading, if there are any. */
	*of_pooled = totals_of_part(counter, pooled, counter->bytes - large,
				    has_gap || !pooled->stride || pooled->is_blind);
}
