/*
 * Which of a service's counters may be shown. One that stands still says that nothing was
 * allocated, so while its growth is not known it has no sample at all.
 */
#include <math.h>

#include "agent/counters.h"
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

void allocator__add(struct allocator *allocator, struct member_heap *own,
		    const struct heap_profile *heap, const struct heap_interval *interval)
{
	const char *reason = isnan(heap->bytes) ? heap_profile__why_unknown(heap) : "not-visible";

	heap_interval__add(&own->sum, interval);
	for (int total = 0; total < TOTAL_COUNT; total++) {
		if (interval->growth[total].gain > 0)
			allocator->gained_ns[total] = interval->end_ns;
		if (!interval->growth[total].ends_unknown)
			own->gaps[total] = (struct gap){ 0 };
		else if (interval->is_rough || total == TOTAL_OBJECTS)
			own->gaps[total] =
				(struct gap){ interval->end_ns + UNKNOWN_FOR_NS, reason };
	}
}

static const char *reason_now(const struct gap *gap)
{
	return now_ns() < gap->until_ns ? gap->reason : NULL;
}

void allocator__begin_update(struct allocator *allocator)
{
	for (int total = 0; total < TOTAL_COUNT; total++)
		allocator->why_absent[total] = reason_now(&allocator->gaps[total]);
	allocator->why_no_live = NULL;
	allocator->live_bytes = NAN;
	allocator->live_variance = 0;
}

void allocator__add_running(struct allocator *allocator, const struct member_heap *own,
			    const struct heap_profile *heap)
{
	const char **why = allocator->why_absent;

	for (int total = 0; total < TOTAL_COUNT; total++) {
		uint64_t behind_ns = own->sum.growth[total].behind_ns;

		why[total] = reason_now(&own->gaps[total]) ?: why[total];
		if (!why[total] && behind_ns > allocator->gained_ns[total] &&
		    now_ns() < behind_ns + MAX_BEHIND_NS)
			why[total] = "revised";
	}
	if (heap->live && heap->live->given_up_ns) {
		allocator->why_no_live = "stopped";
	} else if (heap->live &&
		   (heap->live->verdict == LIVE_GAPS || heap->live->unfollowed_bytes > 0)) {
		allocator->why_no_live = "gaps";
	} else if (heap->live) {
		allocator->live_bytes = fmax(allocator->live_bytes, 0) + heap->live->bytes;
		allocator->live_variance += pow(heap->live->bytes_error, 2);
	}
}

void allocator__take_over_gaps(struct allocator *allocator, const struct member_heap *own)
{
	for (int total = 0; total < TOTAL_COUNT; total++) {
		if (own->gaps[total].until_ns > allocator->gaps[total].until_ns)
			allocator->gaps[total] = own->gaps[total];
	}
}
