/* The sampled blocks of one heap, from their allocation to their free. */
#pragma once

#include "gctrace/events.h"
#include "profile/live_tracker.h"
#include "util/hashmap.h"

struct blocks {
	/* Two files may hold one allocator. Their blocks share the tracker of the first. */
	struct blocks *first;
	struct live_tracker *tracker;
	uint64_t stopped_ns;	   /* in the first: when any of them stopped being followed; or 0 */
	struct hashmap by_address; /* to a place in `records` */
	struct hashmap calls;	   /* by thread: the request whose result is awaited */
	VEC(struct live_block) records;
	VEC(uint32_t) spare_records;
	double unfollowed_bytes;
	bool has_missed_frees;
	uint64_t missed_frees; /* told by a new block at a live one's address */
};

/* `first` is NULL for the first. */
struct blocks *blocks__new(struct blocks *first);
void blocks__free(struct blocks *blocks);

void blocks__on_sample(struct blocks *blocks, const struct sample_event *sample, uint32_t stack,
		       struct weight weight);
void blocks__on_event(struct blocks *blocks, const struct block_event *event);
void blocks__renumber(struct blocks *blocks, struct copier *copier);
