#include "profile/pause_union.h"

#include "util/clock.h"

/* So many are kept for pauses that come late or reach back, and a window's worth before them. */
#define RECENT_SPANS 128

const uint64_t crowding_windows_ns[] = { 10 * NS_PER_MS, 100 * NS_PER_MS, NS_PER_S };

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

struct crowding pause_union__crowding(const struct pause_union *pauses)
{
	struct crowding worst = pauses->worst;

	for (int i = 0; i < CROWDING_WINDOWS; i++)
		worst.stopped_ns[i] =
			MAX(worst.stopped_ns[i], most_in_window(pauses, crowding_windows_ns[i]));
	return worst;
}

void pause_union__close(struct pause_union *pauses)
{
	pauses->worst = pause_union__crowding(pauses);
	vec_free(&pauses->spans);
}

static void forget_old_spans(struct pause_union *pauses)
{
	const struct span *spans = pauses->spans.items;
	uint64_t recent = spans[pauses->spans.count - RECENT_SPANS].start;
	size_t old = 0;

	pauses->worst = pause_union__crowding(pauses);
	for (; recent - MIN(recent, spans[old].end) > crowding_windows_ns[CROWDING_WINDOWS - 1];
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

void crowding__widen(struct crowding *into, struct crowding from)
{
	for (int i = 0; i < CROWDING_WINDOWS; i++)
		into->stopped_ns[i] = MAX(into->stopped_ns[i], from.stopped_ns[i]);
}
