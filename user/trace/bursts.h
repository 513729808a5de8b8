/* What a heap keeps between its bursts: the estimate, and the samples that wait for a weight. */
#pragma once

#include "kernel/window.h"
#include "measure/burst_sites.h"
#include "measure/totals.h"
#include "profile/copier.h"
#include "trace/probes.h"

struct burst_sample {
	uint32_t stack;
	uint32_t window;
	uint32_t cpu;
	bool is_large;
	struct weight weight;
};

struct bursts {
	struct observations *seen; /* the heap's */
	struct burst_sites sites;
	double tried_at_ns; /* the work that had gone unwatched by the last window */
	unsigned int started;
	unsigned int empty_in_a_row;
	double seen_bytes; /* by a window, of late */
	double call_rate;  /* per nanosecond of CPU, of late */
	double last_factor;
	double calls; /* in all: as estimated, and as windows saw them */
	double hits;
	VEC(struct burst_sample) waiting;

	/* Large blocks count as they were seen until enough have been met to call them routine. */
	VEC(struct burst_sample) held_back; /* what they stand for beyond that */
	unsigned int large_sightings; /* windows with one, and samples from before the bursts */
};

void bursts__init(struct bursts *bursts, struct observations *seen);
void bursts__clear(struct bursts *bursts);
/* For a profile with new tables. */
void bursts__renumber(struct bursts *bursts, struct copier *copier);

/* How much of the process's work has gone unseen, discounted for a heap that seems unused. */
double bursts__urgency(const struct bursts *bursts);
struct window *bursts__start(struct bursts *bursts, struct probes *probes);
/* Of a hit that stood for `size` bytes, while the probes were always on. */
void bursts__on_counted_sample(struct bursts *bursts, uint32_t stack, double bytes, uint64_t size);
void bursts__on_sample(struct bursts *bursts, const struct burst_sample *sample);
/* Once the window is done and its samples are in: weighs them, and adds them to the profile. */
void bursts__settle(struct bursts *bursts, const struct window *window, struct profile *profile,
		    struct heap_profile *heap);
