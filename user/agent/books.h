/*
 * The agent's books. The tracer's figures belong to processes, which end, and its estimates can be
 * revised downwards. So what they grow by is carried over to a *service*, where nothing ever falls:
 * a program in one unit or container, whichever processes run it.
 */
#pragma once

#include "agent/attic.h"
#include "profile/growth.h"
#include "profile/process.h"
#include "trace/session.h"
#include "util/clock.h"
#include "util/hashmap.h"

#define WORST_PAUSES_NS (24 * NS_PER_HOUR)
#define RECENT_MINUTES 5

struct book_options {
	size_t max_services;
	uint64_t expiry_ns; /* of a service that has no process */
	bool by_pid;
};

/* The allocations of one service that one method has measured on one allocator. */
struct meter {
	/* Its sites are whole numbers, and add up to a little less than its totals. */
	struct heap_profile heap;
	bool has_only_shares;	/* of totals that were not known; it then counts nothing */
	VEC(double) at_pruning; /* each site's bytes, when they were last pruned */
	struct attic attic;
};

enum allocator_figure {
	FIGURE_BYTES,
	FIGURE_OBJECTS,
	FIGURE_LIVE,
	FIGURE_COUNT,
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
	uint64_t risen_ns[FIGURE_COUNT];      /* when its counters last grew */
	struct gap left_behind[FIGURE_COUNT]; /* by processes that have gone */

	/* As of the last update. */
	const char *why_absent[FIGURE_COUNT]; /* NULL for a figure that can be shown */
	double live_bytes;		      /* or NAN */
	double live_variance;
};

struct service {
	char *labels; /* as Prometheus reads them, which also tells it from the others */
	struct process_profile *entry;	  /* its names, times and pauses */
	struct process_profile *departed; /* the heaps' totals of the processes that have gone */
	VEC(struct meter *) meters;
	VEC(struct allocator) allocators;
	size_t running;
	bool misses_pauses; /* of a running process, as of the last update */

	/* The entry's own take all processes for threads of one. */
	uint64_t stopped_ns;
	struct crowding crowding;

	VEC(struct pause_record) worst; /* the longest of each hour, in no order */
	uint64_t worst_hour;
	uint64_t worst_floor_ns; /* to get among those of that hour */
	struct timeline latest;	 /* with no stacks */
	struct {
		uint64_t minute;
		uint64_t max_ns;
	} recent[RECENT_MINUTES + 1];
};

/* How far one heap of a running process has been carried over. */
struct tap {
	struct heap_reading at_joining; /* its service, after a rename */
	struct heap_reading last;
	struct weight counted;		  /* the highest totals so far */
	double exact_bytes;		  /* the part of those that is no estimate */
	uint64_t behind_ns[FIGURE_COUNT]; /* since when an estimate has been lower; or 0 */
	struct gap gaps[FIGURE_COUNT];
	bool is_unknown; /* what it last grew by */

	struct weight owed; /* what no stack has been given yet; negative if they got it early */
	uint64_t paid_ns;
	struct site_table seen;
	struct meter *meter; /* or NULL */
};

struct account {
	const struct process_profile *process;
	struct service *service;
	uint32_t comm; /* in the books' profile */
	uint64_t joined_ns;
	uint64_t until_ns;
	uint64_t late_ns;
	uint64_t cpu_ns;
	uint64_t stopped_ns;
	VEC(struct tap) taps; /* one for each of its heaps */
};

struct books {
	struct book_options options;
	struct copier copier;	 /* from the tracer's profile to the books' */
	struct profile *profile; /* only its tables are used */
	VEC(struct service *) services;
	struct hashmap accounts; /* by process */

	size_t site_count; /* of the meters */
	size_t site_bytes; /* what those take in pprof, roughly */
	uint64_t pruned_ns;

	uint64_t crowded_out; /* processes that found no room for their service */
	uint64_t folded_stacks;
	uint64_t dropped_stacks;
};

void books__init(struct books *books, const struct book_options *options,
		 const struct profile *traced);
void books__clear(struct books *books);

void books__on_pause(struct books *books, const struct pause_report *report);
void books__on_leave(struct books *books, const struct process_profile *process);
void books__on_rename(struct books *books, const struct process_profile *process);
/* Carries the totals over; and the stacks, after tracer__snapshot(). */
void books__update(struct books *books, bool with_stacks);
/* After that: bytes that still wait for a sample go to no stack. */
void books__settle(struct books *books);
/* After tracer__renew_stacks(). */
void books__on_renewal(struct books *books);

/* Whether it still has series. An expired one is kept for its worst pauses. */
bool service__is_current(const struct service *service, const struct books *books);

/* In service.c. */
struct service *books__service_for(struct books *books, const struct process_profile *process);
void service__add_pause(struct service *service, struct books *books,
			const struct pause_report *report);
/* Of its GC pauses. */
uint64_t service__recent_max_ns(const struct service *service);
void books__drop_expired(struct books *books);
void service__free(struct service *service);

/* In allocator.c. The first finds it or adds it. */
struct allocator *service__allocator(struct service *service, uint32_t runtime);
void allocator__begin_update(struct allocator *allocator);
void allocator__add_running(struct allocator *allocator, const struct tap *tap,
			    const struct heap_profile *heap);
/* When the process leaves the service. */
void allocator__take_over_gaps(struct allocator *allocator, struct tap *tap);
void tap__note_gaps(struct tap *tap, const struct heap_profile *heap, bool has_run,
		    bool is_counted);

/* In totals.c: adds what the process has allocated in its service, without the stacks. */
void account__add_totals(const struct account *account, struct copier *from_tracer,
			 struct process_profile *sum, bool with_live);

/* In meter.c. */
#define FOLDED_FRAME_NAME "[smaller stacks]"
void tap__count(struct tap *tap, struct books *books, struct service *service,
		const struct heap_profile *heap, bool has_run);
/* With `is_last`, what is owed is settled even if there is no new sample. */
void tap__share_out(struct tap *tap, struct books *books, struct service *service,
		    const struct heap_profile *heap, bool is_last);
/* How full the books are of stacks: 1 is the limit, and above CROWDED small ones are folded. */
#define CROWDED 0.75
double books__fullness(const struct books *books);
void books__count_site(struct books *books, const struct profile *profile, uint32_t stack);

/* In pruning.c: frees what expired services held and, when crowded, the idlest stacks. */
void books__prune(struct books *books);
