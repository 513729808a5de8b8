#include "profile/coverage.h"

#include "util/clock.h"

/* So many are kept for pauses that come late or reach back, and a window's worth before them. */
#define RECENT_SPANS 128

const uint64_t crowding_windows_ns[] = { 10 * NS_PER_MS, 100 * NS_PER_MS, NS_PER_S };

/* Puts `count` unset spans in the place of those from `first` up to `last`. */
static void splice(struct coverage *coverage, size_t first, size_t last, size_t count)
{
	vec_reserve(&coverage->spans, coverage->spans.count + count);
	memmove(coverage->spans.items + first + count, coverage->spans.items + last,
		(coverage->spans.count - last) * sizeof(struct span));
	coverage->spans.count = coverage->spans.count + count - (last - first);
}

/* The worst window can always be moved to end where a span does. */
static uint64_t most_in_window(const struct coverage *coverage, uint64_t window_ns)
{
	const struct span *first = coverage->spans.items;
	uint64_t inside = 0, most = 0;

	vec_for_each(last, &coverage->spans) {
		uint64_t start = last->end - MIN(last->end, window_ns);

		inside += last->end - last->start;
		for (; first->end <= start; first++)
			inside -= first->end - first->start;
		most = MAX(most, inside - (start - MIN(start, first->start)));
	}
	return most;
}

struct crowding coverage__crowding(const struct coverage *coverage)
{
	struct crowding worst = coverage->worst;

	for (int i = 0; i < CROWDING_WINDOWS; i++)
		worst.stopped_ns[i] =
			MAX(worst.stopped_ns[i], most_in_window(coverage, crowding_windows_ns[i]));
	return worst;
}

void coverage__close(struct coverage *coverage)
{
	coverage->worst = coverage__crowding(coverage);
	vec_free(&coverage->spans);
}

static void forget_old_spans(struct coverage *coverage)
{
	const struct span *spans = coverage->spans.items;
	uint64_t recent = spans[coverage->spans.count - RECENT_SPANS].start;
	size_t old = 0;

	coverage->worst = coverage__crowding(coverage);
	for (; recent - MIN(recent, spans[old].end) > crowding_windows_ns[CROWDING_WINDOWS - 1];
	     old++)
		coverage->horizon = MAX(coverage->horizon, spans[old].end);
	splice(coverage, 0, old, 0);
	coverage->kept = coverage->spans.count;
}

uint64_t coverage__add(struct coverage *coverage, struct span pause, uint64_t own)
{
	struct span joined = pause;
	uint64_t added;
	size_t first, last;

	if (pause.end <= pause.start)
		return 0;
	if (coverage->spans.count >= 2 * MAX(coverage->kept, RECENT_SPANS))
		forget_old_spans(coverage);
	added = pause.end - pause.start;
	for (last = coverage->spans.count; last; last--) {
		if (coverage->spans.items[last - 1].start <= pause.end)
			break;
	}
	for (first = last; first && coverage->spans.items[first - 1].end >= pause.start; first--) {
		const struct span *span = &coverage->spans.items[first - 1];

		added -= MIN(span->end, pause.end) - MAX(span->start, pause.start);
		joined.start = MIN(joined.start, span->start);
		joined.end = MAX(joined.end, span->end);
	}
	splice(coverage, first, last, 1);
	coverage->spans.items[first] = joined;
	/*
	 * Some of the rest may have been counted and forgotten, as its nested pauses surely
	 * were.
	 */
	return pause.start < coverage->horizon ? MIN(added, own) : added;
}

void crowding__widen(struct crowding *into, struct crowding from)
{
	for (int i = 0; i < CROWDING_WINDOWS; i++)
		into->stopped_ns[i] = MAX(into->stopped_ns[i], from.stopped_ns[i]);
}
