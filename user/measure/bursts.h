/* What a heap keeps between its windows, and how the samples of each are weighed. */
#pragma once

#include "measure/burst_sites.h"
#include "measure/totals.h"
#include "profile/copier.h"

struct burst_sample {
	uint32_t stack;
	uint32_t window;
	uint32_t cpu;
	bool is_large;
	struct weight weight;
};

/* What one window counted. */
struct window_counts {
	uint32_t id;
	uint64_t length_ns;
	const struct cpu_tally *tallies;
	int cpu_count;
};

typedef VEC(struct window_site) window_sites;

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

/* Since the last window; discounted for a heap that seems unused. */
double bursts__unseen_work_ns(const struct bursts *bursts);
/* A window is about to open, and will stand for that work. */
void bursts__start(struct bursts *bursts);
/* Of a hit that stood for `size` bytes, while the probes were always on. */
void bursts__on_counted_sample(struct bursts *bursts, uint32_t stack, double bytes, uint64_t size);
void bursts__on_sample(struct bursts *bursts, const struct burst_sample *sample);
/* Once the window's samples are in: weighs them, and lists what is to be added to each stack. */
void bursts__settle(struct bursts *bursts, const struct window_counts *window,
		    window_sites *weighed);
