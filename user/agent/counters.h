/*
 * The agent's counters: the sum of intervals for each *service*, which is a program in one unit or
 * container, whichever processes run it. They only add, so nothing in them ever falls. A request
 * with `?seconds=` gets counters of its own, which start from zero.
 */
#pragma once

#include "profile/interval.h"
#include "profile/process.h"
#include "util/clock.h"
#include "util/hashmap.h"

#define WORST_PAUSES_NS (24 * NS_PER_HOUR)
#define RECENT_MINUTES 5

struct counter_options {
	size_t max_services;
	uint64_t expiry_ns; /* of a service that has no process */
	bool by_pid;
};

/* Which processes a request is about. */
struct query {
	int pid;	  /* or 0 */
	const char *comm; /* a pattern, or NULL */
};

bool query__matches(const struct query *query, const struct profile *profile,
		    const struct process_profile *process);

/* The allocations of one service that one method has measured on one allocator. */
struct series {
	struct heap_profile heap; /* its sites are whole numbers, and lag behind its totals */
	bool has_only_shares;	  /* of totals that were not known; it then counts nothing */
	/* The totals and the samples that have come since the sites last grew. */
	struct heap_profile pending;
	uint64_t pending_ns; /* since when there have been such totals */

	VEC(double) at_pruning; /* each site's bytes, when they were last pruned */
	/* Alloy remembers each sample, so a stack that was pruned must go on from its last value.
	 */
	struct hashmap pruned_places; /* by fingerprint */
	VEC(struct weight) pruned;
};

/* A counter has missed something, and is not shown for a while. */
struct gap {
	uint64_t until_ns;
	const char *reason;
};

/* One allocator, in all the processes of a service. */
struct allocator {
	uint32_t runtime;
	uint32_t leaves_out;
	uint64_t gained_ns[TOTAL_COUNT]; /* when its counters last grew */
	struct gap gaps[TOTAL_COUNT];	 /* of processes that have gone */

	/* As of the last update. A reason is NULL for a figure that can be shown. */
	const char *why_absent[TOTAL_COUNT];
	const char *why_no_live;
	double live_bytes; /* or NAN */
	double live_variance;
};

struct service {
	char *labels; /* as Prometheus reads them, which also tells it from the others */
	struct process_profile *entry;	  /* its names, times and pauses */
	struct process_profile *departed; /* the heaps' totals of the processes that have gone */
	VEC(struct series *) series;
	VEC(struct allocator) allocators;
	size_t running;

	/* Of its running processes, as of the last update. */
	bool misses_pauses;
	double heap_after_gc; /* or NAN */

	/* The entry's own take all processes for threads of one. */
	uint64_t stopped_ns;
	struct worst_stops worst_stops;

	VEC(struct pause_record) worst; /* the longest of each hour, in no order */
	uint64_t worst_hour;
	uint64_t worst_floor_ns; /* to get among those of that hour */
	struct timeline latest;	 /* with no stacks */
	struct {
		uint64_t minute;
		uint64_t max_ns;
	} recent[RECENT_MINUTES + 1];
};

struct member_heap {
	struct heap_interval sum; /* with no sites */
	struct gap gaps[TOTAL_COUNT];
};

/* A running process in its service. */
struct member {
	const struct process_profile *process;
	struct service *service;
	uint64_t start_ns;
	uint64_t end_ns;
	bool has_paused;	       /* since its service last took its worst stops */
	VEC(struct member_heap) heaps; /* one for each of its own */
};

struct counters {
	struct counter_options options;
	struct copier copier;	 /* from the tracer's profile to the next */
	struct profile *profile; /* only its tables are used */
	VEC(struct service *) services;
	struct hashmap members; /* by process */
	VEC(struct counters *) windows;

	/* Only of a window: what it counts, and the tracer's figures when it was opened. */
	struct query query;
	uint64_t opened_ns;
	struct losses lost_before;
	struct overhead overhead_before;

	size_t site_count; /* of the series */
	size_t site_bytes; /* what those take in pprof, roughly */
	uint64_t pruned_ns;

	uint64_t crowded_out; /* processes that found no room for their service */
	uint64_t folded_stacks;
	uint64_t dropped_stacks;
};

struct counters *counters__new(const struct counter_options *options, const struct profile *traced);
void counters__free(struct counters *counters);
/* Right after a cut. It gets each interval from now on, until it is closed and so freed. */
struct counters *counters__open_window(struct counters *counters, const struct query *query);
void counters__close_window(struct counters *counters, struct counters *window);

void counters__add(struct counters *counters, const struct interval *interval);
/* After a cut: reads the levels of the running processes, and what cannot be shown just now. */
void counters__update(struct counters *counters);
/* The same, and puts the totals down to the stacks. A window does so once, with all of them. */
void counters__update_stacks(struct counters *counters);
/* When the tracer's profile has numbered its stacks anew. */
void counters__forget_numbers(struct counters *counters);
/* Adds what it has allocated in its service, without the stacks. */
void member__add_totals(const struct member *member, struct process_profile *sum,
			struct copier *from_tracer, bool with_live);

/* In service.c. An expired one has no metrics, and is kept for its worst pauses. */
bool service__is_current(const struct service *service, const struct counters *counters);
struct service *counters__service_for(struct counters *counters, const struct interval *interval);
void service__add_pause(struct service *service, struct counters *counters,
			const struct interval_pause *item);
/* Of its GC pauses. */
uint64_t service__recent_max_ns(const struct service *service);
void counters__drop_expired(struct counters *counters);
void service__free(struct service *service);

/* In allocator.c. The first finds it or adds it. */
struct allocator *service__allocator(struct service *service, uint32_t runtime);
void allocator__add(struct allocator *allocator, struct member_heap *own,
		    const struct heap_profile *heap, const struct heap_interval *interval);
void allocator__begin_update(struct allocator *allocator);
void allocator__add_running(struct allocator *allocator, const struct member_heap *own,
			    const struct heap_profile *heap);
/* When the process leaves the service. */
void allocator__take_over_gaps(struct allocator *allocator, const struct member_heap *own);

/* In series.c. */
#define FOLDED_FRAME_NAME "[smaller stacks]"
void service__add_allocations(struct service *service, struct counters *counters,
			      const struct heap_profile *heap,
			      const struct heap_interval *interval);
/* With `is_final`, totals do not wait for a sample. */
void series__update_stacks(struct series *series, bool is_final);
void series__free(struct series *series);

/* In pruning.c. How full the counters are of stacks: 1 is the limit. */
#define CROWDED 0.75
#define MAX_SERIES_SITES 14000.0
double counters__fullness(const struct counters *counters);
/* Gives the stack a site in the series, with the value that it had if it was pruned. */
void series__add_site(struct series *series, struct counters *counters, uint32_t stack);
/* Frees what expired services held and, when crowded, the idlest stacks. */
void counters__prune(struct counters *counters);
