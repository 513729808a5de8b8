/*
 * Which of a service's counters may be shown. One that stands still says that nothing was
 * allocated, so while its growth is not known it has no sample at all.
 */
#include <math.h>

#include "agent/books.h"
#include "profile/live.h"

/* As long as a rate's usual window, so that none reaches across the bytes that are missing. */
#define UNKNOWN_FOR_NS (RECENT_MINUTES * NS_PER_MINUTE)

struct allocator *service__allocator(struct service *service, uint32_t runtime)
{
	vec_for_each(allocator, &service->allocators) {
		if (allocator->runtime == runtime)
			return allocator;
	}
	vec_push(&service->allocators, (struct allocator){ .runtime = runtime, .live_bytes = NAN });
	return vec_last(&service->allocators);
}

static const char *reason_now(const struct gap *gap)
{
	return now_ns() < gap->until_ns ? gap->reason : NULL;
}

void allocator__begin_update(struct allocator *allocator)
{
	for (int figure = 0; figure < FIGURE_COUNT; figure++)
		allocator->why_absent[figure] = reason_now(&allocator->left_behind[figure]);
	allocator->live_bytes = NAN;
	allocator->live_variance = 0;
}

static void note_gap(struct gap *gap, double total, bool may_have_grown, const char *reason)
{
	if (!isnan(total))
		*gap = (struct gap){ 0 };
	else if (may_have_grown)
		*gap = (struct gap){ now_ns() + UNKNOWN_FOR_NS, reason };
}

void tap__note_gaps(struct tap *tap, const struct heap_profile *heap, bool has_run, bool is_counted)
{
	const char *reason = heap_profile__why_unknown(heap);

	note_gap(&tap->gaps[FIGURE_BYTES], heap->bytes, has_run && !is_counted, reason);
	note_gap(&tap->gaps[FIGURE_OBJECTS], heap->objects, has_run,
		 isnan(heap->bytes) ? reason : "not-visible");
}

void allocator__add_running(struct allocator *allocator, const struct tap *tap,
			    const struct heap_profile *heap)
{
	const char **why = allocator->why_absent;

	for (int figure = FIGURE_BYTES; figure <= FIGURE_OBJECTS; figure++) {
		why[figure] = reason_now(&tap->gaps[figure]) ?: why[figure];
		if (!why[figure] && tap->behind_ns[figure] > allocator->risen_ns[figure])
			why[figure] = "revised";
	}
	if (heap->live && heap->live->given_up_ns) {
		why[FIGURE_LIVE] = "stopped";
	} else if (heap->live &&
		   (heap->live->verdict == LIVE_GAPS || heap->live->unfollowed_bytes > 0)) {
		why[FIGURE_LIVE] = "gaps";
	} else if (heap->live) {
		allocator->live_bytes = fmax(allocator->live_bytes, 0) + heap->live->bytes;
		allocator->live_variance += pow(heap->live->bytes_error, 2);
	}
}

void allocator__take_over_gaps(struct allocator *allocator, struct tap *tap)
{
	for (int figure = 0; figure < FIGURE_COUNT; figure++) {
		if (tap->gaps[figure].until_ns > allocator->left_behind[figure].until_ns)
			allocator->left_behind[figure] = tap->gaps[figure];
		tap->gaps[figure] = (struct gap){ 0 };
	}
}
