/* A live heap as blocks come and go: levels, the peak, lifetimes and leaks. */
#pragma once

#include "profile/copier.h"
#include "profile/live.h"

/* A sampled block, and what it stands for. */
struct live_block {
	uint64_t born_ns;
	double bytes;
	float objects;
	uint32_t site;	       /* its stack, until the tracker has numbered it */
	uint64_t serial : 63;  /* the tracker's */
	uint64_t is_exact : 1; /* it stands for itself alone */
};

struct live_tracker;

struct live_tracker *live_tracker__new(void);
void live_tracker__free(struct live_tracker *tracker);

/* Completes the block, which must be handed back as it then is. */
void live_tracker__add(struct live_tracker *tracker, struct live_block *block);
void live_tracker__remove(struct live_tracker *tracker, const struct live_block *block,
			  uint64_t time_ns);

/* Whether the stack has freed a block that had lived through a good part of the trace. */
bool live_tracker__frees_old_blocks(const struct live_tracker *tracker, uint32_t stack);

/* For a profile with new tables. It forgets the stacks that have nothing live. */
void live_tracker__renumber(struct live_tracker *tracker, struct copier *copier);

/*
 * Replaces all that the tracker knows of in `live`, and returns what its blocks alone suggest.
 * Leaks are named only with `is_whole`: when no free was missed.
 */
enum live_verdict live_tracker__publish(const struct live_tracker *tracker, uint64_t now_ns,
					bool is_whole, struct live_profile *live);
