/* The pauses of one runtime in one process. Their probes are always on, whatever the budget. */
#pragma once

#include "target/throttling.h"
#include "trace/probes.h"
#include "util/hashmap.h"

/* The latest pause of a kind that every thread reports for itself. */
struct shared_pause {
	struct pause pause;
	struct pause_details details;
	bool is_pending;
};

struct collector {
	struct probes probes; /* first: a channel's owner is cast to this */
	struct pause_profile *kinds[MAX_PAUSE_KINDS];
	struct shared_pause shared[MAX_PAUSE_KINDS];
	struct hashmap early_stacks; /* for pauses that are still in their own ring */
	struct throttling throttling;
};

/* NULL if the probes cannot be set. */
struct collector *collector__new(struct instance *instance);
void collector__free(struct collector *collector);

void collector__on_sample(struct collector *collector, const struct sample_event *sample);
/* Whether the pause has a stack that is still in the sample ring. */
bool collector__awaits_stack(const struct collector *collector, const struct pause_event *event);
void collector__on_pause(struct collector *collector, const struct pause_event *event);
void collector__update(struct collector *collector, uint64_t wall_ns);
