/* The sampled blocks of one heap, from their allocation to their free. */
#pragma once

#include "gctrace/events.h"
#include "profile/live_ledger.h"
#include "util/hashmap.h"

struct blocks {
	struct live_ledger *ledger;
	struct hashmap by_address; /* to a place in `records` */
	struct hashmap calls;	   /* by thread: the request whose result is awaited */
	VEC(struct live_block) records;
	VEC(uint32_t) spare_records;
	double unfollowed_bytes;
	bool has_missed_frees;
	uint64_t missed_frees; /* told by a new block at a live one's address */
};

struct blocks *blocks__new(void);
void blocks__free(struct blocks *blocks);

void blocks__on_sample(struct blocks *blocks, const struct sample_event *sample, uint32_t stack,
		       struct weight weight);
void blocks__on_event(struct blocks *blocks, const struct block_event *event);
void blocks__renumber(struct blocks *blocks, struct copier *copier);
