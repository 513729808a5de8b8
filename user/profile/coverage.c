#include "profile/coverage.h"

#define SPANS_MAX 256

/* Puts `count` unset spans in the place of those from `first` up to `last`. */
static void splice(struct coverage *coverage, size_t first, size_t last, size_t count)
{
	vec_reserve(&coverage->spans, coverage->spans.count + count);
	memmove(coverage->spans.items + first + count, coverage->spans.items + last,
		(coverage->spans.count - last) * sizeof(struct span));
	coverage->spans.count = coverage->spans.count + count - (last - first);
}

uint64_t coverage__add(struct coverage *coverage, struct span pause, uint64_t own)
{
	struct span joined = pause;
	uint64_t added;
	size_t first, last;

	if (pause.end <= pause.start)
		return 0;
	if (coverage->spans.count == SPANS_MAX) {
		coverage->horizon =
			MAX(coverage->horizon, coverage->spans.items[SPANS_MAX / 2 - 1].end);
		splice(coverage, 0, SPANS_MAX / 2, 0);
	}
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
	/* Some of the rest may have been counted and forgotten, as its nested pauses surely were.
	 */
	return pause.start < coverage->horizon ? MIN(added, own) : added;
}
