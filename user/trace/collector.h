/* The pauses of one runtime in one process. Their probes are always on, whatever the budget. */
#pragma once

#include "target/throttling.h"
#include "trace/probes.h"
#include "util/hashmap.h"

/* The latest pause of a kind that every thread reports for itself. */
struct shared_pause {
	struct pause pause;
	struct pause_details details;
	uint64_t stack_key; /* or 0 */
	bool is_pending;
};

struct collector {
	struct probes probes; /* first: a channel's owner is cast to this */
	struct pause_profile *kinds[MAX_PAUSE_KINDS];
	struct shared_pause shared[MAX_PAUSE_KINDS];
	/* A pause and its stack come by different ways. Whichever is first waits here. */
	struct hashmap awaited_stacks;
	struct hashmap early_stacks;
	struct throttling throttling;
};

/* NULL if the probes cannot be set. */
struct collector *collector__new(struct instance *instance);
void collector__free(struct collector *collector);

void collector__on_sample(struct collector *collector, const struct sample_event *sample,
			  uint32_t stack);
void collector__on_pause(struct collector *collector, const struct pause_event *event);
void collector__update(struct collector *collector, uint64_t wall_ns);
