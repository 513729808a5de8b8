#include "profile/timeline.h"

#include "profile/histogram.h"

static void sift_up(struct pause_record *heap, size_t at, const struct pause_record *record)
{
	for (; at && heap[(at - 1) / 2].length_ns > record->length_ns; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = *record;
}

static void replace_shortest(struct pause_record *heap, size_t count,
			     const struct pause_record *record)
{
	size_t at = 0;

	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		if (child + 1 < count && heap[child + 1].length_ns < heap[child].length_ns)
			child++;
		if (heap[child].length_ns >= record->length_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = *record;
}

static void keep_if_long(struct timeline *timeline, const struct pause_record *record)
{
	if (timeline->longest.count < timeline->longest_limit) {
		vec_push(&timeline->longest, *record);
		sift_up(timeline->longest.items, timeline->longest.count - 1, record);
		return;
	}
	if (timeline->complete_from_ns || !timeline->dropped)
		timeline->complete_from_ns =
			MAX(timeline->complete_from_ns,
			    MAX(record->start_ns, timeline->longest.items[0].start_ns) + 1);
	timeline->dropped = saturating_add(timeline->dropped, 1);
	if (record->length_ns > timeline->longest.items[0].length_ns)
		replace_shortest(timeline->longest.items, timeline->longest.count, record);
}

void timeline__add(struct timeline *timeline, const struct pause_record *record)
{
	if (!timeline->recent_limit)
		return;
	if (timeline->recent.count < timeline->recent_limit) {
		vec_push(&timeline->recent, *record);
		return;
	}
	keep_if_long(timeline, &timeline->recent.items[timeline->oldest]);
	timeline->recent.items[timeline->oldest] = *record;
	timeline->oldest = (timeline->oldest + 1) % timeline->recent_limit;
}

bool pause_record__take_stack(struct pause_record *record, const struct pause_record *other)
{
	if (record->start_ns != other->start_ns || record->kind != other->kind ||
	    record->tid != other->tid)
		return false;
	record->stack = other->stack;
	return true;
}

void timeline__set_stack(struct timeline *timeline, const struct pause_record *record)
{
	size_t count = timeline->recent.count;

	/* It is nearly always among the latest. */
	for (size_t i = count; i--;) {
		if (pause_record__take_stack(
			    &timeline->recent.items[(timeline->oldest + i) % count], record))
			return;
	}
	vec_for_each(longest, &timeline->longest)
		pause_record__take_stack(longest, record);
}

size_t timeline__count(const struct timeline *timeline)
{
	return timeline->longest.count + timeline->recent.count;
}

struct pause_record *timeline__at(const struct timeline *timeline, size_t index)
{
	if (index < timeline->longest.count)
		return &timeline->longest.items[index];
	return &timeline->recent.items[index - timeline->longest.count];
}

static int by_start(const void *left, const void *right)
{
	const struct pause_record *a = *(const struct pause_record *const *)left;
	const struct pause_record *b = *(const struct pause_record *const *)right;

	if (a->start_ns != b->start_ns)
		return COMPARE(a->start_ns, b->start_ns);
	return a->length_ns != b->length_ns ? COMPARE(b->length_ns, a->length_ns) : COMPARE(a, b);
}

const struct pause_record **timeline__sorted(const struct timeline *timeline)
{
	size_t count = timeline__count(timeline);
	const struct pause_record **sorted = xcalloc(count, sizeof(struct pause_record *));

	for (size_t i = 0; i < count; i++)
		sorted[i] = timeline__at(timeline, i);
	qsort(sorted, count, sizeof(struct pause_record *), by_start);
	return sorted;
}

void timeline__clear(struct timeline *timeline)
{
	vec_free(&timeline->recent);
	vec_free(&timeline->longest);
	timeline->oldest = 0;
}
