#include "profile/pause_union.h"

#include "util/clock.h"

/* So many are kept for pauses that come late or reach back, and a window's worth before them. */
#define RECENT_SPANS 128

const uint64_t worst_stop_windows_ns[] = { 10 * NS_PER_MS, 100 * NS_PER_MS, NS_PER_S };

/* Puts `count` unset spans in the place of those from `first` up to `last`. */
static void splice(struct pause_union *pauses, size_t first, size_t last, size_t count)
{
	vec_reserve(&pauses->spans, pauses->spans.count + count);
	memmove(pauses->spans.items + first + count, pauses->spans.items + last,
		(pauses->spans.count - last) * sizeof(struct span));
	pauses->spans.count = pauses->spans.count + count - (last - first);
}

/* The worst window can always be moved to end where a span does. */
static uint64_t most_in_window(const struct pause_union *pauses, uint64_t window_ns)
{
	const struct span *first = pauses->spans.items;
	uint64_t inside = 0, most = 0;

	vec_for_each(last, &pauses->spans) {
		uint64_t start = last->end - MIN(last->end, window_ns);

		inside += last->end - last->start;
		for (; first->end <= start; first++)
			inside -= first->end - first->start;
		most = MAX(most, inside - (start - MIN(start, first->start)));
	}
	return most;
}

struct worst_stops pause_union__worst_stops(const struct pause_union *pauses)
{
	struct worst_stops worst = pauses->worst;

	for (int i = 0; i < WORST_STOP_WINDOWS; i++)
		worst.stopped_ns[i] =
			MAX(worst.stopped_ns[i], most_in_window(pauses, worst_stop_windows_ns[i]));
	return worst;
}

void pause_union__close(struct pause_union *pauses)
{
	pauses->worst = pause_union__worst_stops(pauses);
	vec_free(&pauses->spans);
}

static void forget_old_spans(struct pause_union *pauses)
{
	const struct span *spans = pauses->spans.items;
	uint64_t recent = spans[pauses->spans.count - RECENT_SPANS].start;
	size_t old = 0;

	pauses->worst = pause_union__worst_stops(pauses);
	for (; recent - MIN(recent, spans[old].end) > worst_stop_windows_ns[WORST_STOP_WINDOWS - 1];
	     old++)
		pauses->horizon = MAX(pauses->horizon, spans[old].end);
	splice(pauses, 0, old, 0);
	pauses->kept = pauses->spans.count;
}

uint64_t pause_union__add(struct pause_union *pauses, struct span pause, uint64_t own)
{
	struct span joined = pause;
	uint64_t added;
	size_t first, last;

	if (pause.end <= pause.start)
		return 0;
	if (pauses->spans.count >= 2 * MAX(pauses->kept, RECENT_SPANS))
		forget_old_spans(pauses);
	added = pause.end - pause.start;
	for (last = pauses->spans.count; last; last--) {
		if (pauses->spans.items[last - 1].start <= pause.end)
			break;
	}
	for (first = last; first && pauses->spans.items[first - 1].end >= pause.start; first--) {
		const struct span *span = &pauses->spans.items[first - 1];

		added -= MIN(span->end, pause.end) - MAX(span->start, pause.start);
		joined.start = MIN(joined.start, span->start);
		joined.end = MAX(joined.end, span->end);
	}
	splice(pauses, first, last, 1);
	pauses->spans.items[first] = joined;
	/*
	 * Some of the rest may have been counted and forgotten, as its nested pauses surely
	 * were.
	 */
	return pause.start < pauses->horizon ? MIN(added, own) : added;
}

void worst_stops__widen(struct worst_stops *into, struct worst_stops from)
{
	for (int i = 0; i < WORST_STOP_WINDOWS; i++)
		into->stopped_ns[i] = MAX(into->stopped_ns[i], from.stopped_ns[i]);
}
