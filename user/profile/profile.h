/*
 * Everything that a trace found, already symbolized: the one model between tracing and the reports.
 * It holds nothing of a target but names and numbers, and can be read at any time while it grows.
 *
 * Strings, modules, frames and stacks are numbered, and 0 is "none" for each. Times of day are
 * CLOCK_MONOTONIC. Every table has a limit, and what passes a limit is counted in `lost`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "profile/diagnostics.h"
#include "profile/histogram.h"
#include "profile/pause_union.h"
#include "profile/series.h"
#include "profile/timeline.h"
#include "util/error.h"
#include "util/hashmap.h"
#include "util/interner.h"
#include "util/vec.h"

#define PROFILE_TEXT_SIZE 1024 /* of a string, with its NUL */
#define PROFILE_DEPTH_MAX 4096 /* frames in a stack */
#define PROFILE_LONGEST_PAUSES 10

/* Every profile has these. */
enum {
	STRING_NONE,
	STRING_OVERFLOW, /* [too many names] */
};

struct module {
	uint32_t path;
	uint32_t build_id;
};

/* One function in a stack. */
struct frame {
	uint64_t address; /* of the call, as the module's ELF file numbers it */
	uint32_t module;
	uint32_t name;
	uint32_t file;
	uint32_t line;
	uint32_t inlined; /* 1 if it was inlined into the next frame towards the root */
	uint32_t is_type; /* 1 for a leaf that is no function, but names what was allocated */
};

/* Stacks are a tree. A stack is its leaf frame on top of a stack with a lower number. */
struct stack_node {
	uint32_t parent;
	uint32_t frame;
};

/* Stacks of one frame that stand for what has no stack of its own. Every profile has them. */
enum {
	STACK_NONE,
	STACK_OVERFLOW,	 /* [too many stacks] */
	STACK_LOST,	 /* [lost samples] */
	STACK_UNSAMPLED, /* [not sampled] */
};

/* The root frame of a stack that does not reach its thread's root. */
#define TRUNCATED_FRAME_NAME "[truncated]"

enum method {
	METHOD_EVERY_CALL,
	METHOD_BURST,
	METHOD_REFILL,
	METHOD_PRELOAD,
};

extern const struct method_traits {
	const char *name;	/* for --method, and in every output */
	int rank;		/* a sum of heaps takes the method that ranks highest */
	bool probes_entries;	/* of the allocator, so asking for it turns samplers down */
	bool has_sampled_total; /* which is the sum of unbiased samples */
	bool has_counted_total; /* by the runtime, where that has a counter */
	bool infers_objects;	/* a hit stands for blocks that nothing saw */
	double bias;		/* the standard error of a stack's bytes, however many samples */
} method_traits[];

bool method_from_name(const char *name, enum method *method);

/* What the samples of one stack stand for. */
struct weight {
	double amount;	/* bytes, or nanoseconds of pause */
	double objects; /* blocks, or pauses */
	uint64_t samples;
	double variance; /* of `amount`, from sampling; 0 where each sample stands for itself */
};

/* Weights by stack, as they were added. Read them through profile/sites.h. */
struct site_table {
	struct interner stacks;
	VEC(struct weight) weights;
};

/* What an estimate from bursts is made of. Unlike the estimate, these only grow. */
struct burst_sums {
	double direct_bytes; /* that are not scaled up from windows */
	double direct_objects;
	double window_bytes; /* that the windows stand for */
	double window_objects;
	double window_cpu_ns;	 /* the work that they stand for */
	double unwatched_cpu_ns; /* all the process's work with the probes off */
};

/* Adds `more` that many times. */
void burst_sums__add(struct burst_sums *sums, const struct burst_sums *more, double times);

/* One allocator of one process. The tracer assigns the totals; NAN is "not known". */
struct heap_profile {
	uint32_t runtime;
	enum method method; /* the roughest one that had a part in it */
	bool estimated;
	double bytes;
	double objects;
	double bytes_low; /* the likely range of an estimate */
	double bytes_high;
	uint64_t windows;	  /* bursts that saw the process run */
	uint64_t samples;	  /* counted by profile__add_allocation() */
	double effective_samples; /* (sum of weights)^2 / sum of their squares; 0 if not known */
	double coverage; /* the share of the process's traced life with the probes on; or NAN */
	struct burst_sums bursts; /* while tracing */
	uint32_t leaves_out;	  /* a string: what no figure of this heap includes */
	double pooled_bytes;	  /* in a sum of heaps: what their samples stand for */
	struct site_table sites;
	time_series allocated;	   /* its bytes so far, while no bursts had a part in them */
	struct live_profile *live; /* NULL unless its blocks were followed */
	/* The rest is kept by profile/heap_interval.h and profile/history.h. */
	struct site_table new_sites; /* since the last cut */
	struct heap_mark *mark;
	double counted_bytes; /* that its intervals have had exactly */
	VEC(struct heap_interval) intervals;
};

/* The anonymous memory that one process touched for the first time. */
struct fault_profile {
	struct heap_profile touched; /* its objects are pages, of any size; it has no method */
	double rss_growth;	     /* anonymous, in bytes; negative if it shrank, or NAN */
};

/* One kind of pause of one process. */
struct pause_profile {
	uint32_t runtime;
	uint32_t kind;
	bool is_gc; /* false goes to "other_stops" */
	struct process_profile *process;
	/* NAN unless the runtime tells. */
	double copied_bytes; /* promoted or copied in all; the tracer may assign a better count */
	double stop_ns;	     /* in all, until the other threads had stopped */
	double live_bytes;   /* after the last one; of several processes, the most */
	double collected_objects;
	bool has_some_sites;	  /* filtered, so they do not add up to the total */
	struct histogram lengths; /* of own_ns */
	struct site_table sites;
	/* What a recording without buckets said, or NAN. */
	double stated_p50_ns;
	double stated_p99_ns;
};

/* In bytes; 0 where it is not known. */
struct memory_use {
	double first_rss;
	double last_rss;
	double limit; /* of its cgroup */
};

struct runtime_profile {
	uint32_t name;
	uint32_t version;
};

enum where {
	WHERE_CGROUP,
	WHERE_UNIT,
	WHERE_CONTAINER_ID,
	WHERE_CONTAINER,
	WHERE_NAMESPACE,
	WHERE_POD_UID,
	WHERE_COUNT,
};

/* Their names in the recording, and as labels. */
extern const char *const where_keys[WHERE_COUNT];

/* Those that a new deployment does not change, and so can be labels. */
extern const enum where where_labels[3];

/* Strings. An entry for several processes has those that they all share. */
struct where_names {
	uint32_t names[WHERE_COUNT];
};

/* One program run by one process: an exec starts another. */
struct process_profile {
	int pid; /* 0 in an entry that stands for all the folded processes of a program */
	uint32_t comm;
	struct where_names where;
	uint64_t start_ns;   /* when tracing of it began */
	uint64_t end_ns;     /* 0 while it is traced */
	uint64_t late_ns;    /* how long a descendant ran before its probes were on */
	uint64_t cpu_ns;     /* that it used while traced */
	double throttled_ns; /* of its cgroup; NAN with no quota */
	time_series rss;
	struct memory_use memory; /* with --live */
	VEC(struct runtime_profile) runtimes;
	VEC(struct pause_profile *) pauses;
	VEC(struct heap_profile *) heaps;
	struct fault_profile *faults; /* NULL unless they were traced */
	struct census *census;	      /* or NULL */
	/* The rest is kept by the profile. */
	uint64_t instances;	   /* how many processes it stands for */
	uint64_t traced_ns;	   /* summed over them; 0 means from start_ns to end_ns */
	uint64_t pauses_traced_ns; /* if its pauses are those of a part of that time; else 0 */
	bool has_unseen_pauses;	   /* so that the figures of its pauses are lower bounds */
	uint64_t stopped_ns;	   /* the union of its GC pauses */
	double heap_after_gc;	   /* after the last pause that told; or NAN */
	struct pause_union stopped;
	VEC(struct pause_record) longest; /* GC pauses, the longest first */
	struct open_interval *open;
};

struct pause {
	const struct pause_details *details; /* or NULL */
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t own_ns; /* less the pauses inside it: what histograms and totals count */
	int tid;
	uint32_t stack;	   /* STACK_NONE unless it was sampled */
	double stands_for; /* with a stack: 1 / the chance that it was sampled */
};

struct losses {
	uint64_t pauses;
	uint64_t samples;
	uint64_t truncated_stacks;
	uint64_t frees;		      /* whose blocks may wrongly seem live */
	uint64_t overflowed_samples;  /* filed under STACK_OVERFLOW */
	uint64_t impossible_requests; /* larger than the machine's memory, and not counted */
	uint64_t late_processes;      /* descendants that ran a while before their probes were on */
	uint64_t missed_processes;    /* descendants that ended before that */
	uint64_t process_events;      /* forks, execs and library loads that the kernel dropped */
	uint64_t names;		      /* that became STRING_OVERFLOW */
	uint64_t notes;
	uint64_t blind_spots; /* activity that is known to go unseen; a note describes each */
};

/* Names a member of a struct of counters, so that one loop can add, write or read them all. */
struct counter_field {
	const char *key; /* NULL ends a list */
	size_t offset;
};

extern const struct counter_field loss_fields[];
extern const struct counter_field overhead_fields[];
/* These name doubles. */
extern const struct counter_field pause_detail_fields[];
extern const struct counter_field burst_sum_fields[];

static inline double *figure_at(const void *figures, size_t offset)
{
	return (double *)((char *)figures + offset);
}

static inline uint64_t *counter_at(const void *counters, size_t offset)
{
	return (uint64_t *)((char *)counters + offset);
}

/* What tracing cost, as CPU time. */
struct overhead {
	uint64_t tracer_ns;	 /* measured */
	uint64_t alloc_probe_ns; /* in the targets: hits times the measured cost of one */
	uint64_t pause_probe_ns;
	uint64_t start_ns;  /* the part of tracer_ns that went before the trace began */
	uint64_t budget_ns; /* what the budget allowed tracer_ns and alloc_probe_ns; 0 for no limit
			     */
	uint64_t target_ns; /* all that the targets used, the probes included */
};

struct profile_limits {
	size_t string_bytes;
	size_t frames;
	size_t stacks;	  /* nodes of the tree */
	size_t sites;	  /* over all site tables */
	size_t processes; /* retired ones that keep an entry of their own */
	size_t programs;  /* entries for the others */
	size_t recent_pauses;
	size_t longest_pauses;
	size_t history_rows; /* sites of the heaps' intervals, beyond one for each site */
};

/* Small enough for a long trace; and large enough that opening a recording loses nothing. */
extern const struct profile_limits tracing_limits;
extern const struct profile_limits reading_limits;

struct interval;

struct profile {
	uint64_t start_ns;
	uint64_t start_unix_ns; /* the same instant on the wall clock */
	uint64_t duration_ns;	/* summed over merged recordings */
	VEC(struct process_profile *) processes;
	struct losses lost;
	struct overhead overhead;
	bool is_filtered;	 /* runtimes, stacks or pauses were taken out of it */
	bool refuses_new_stacks; /* while set, a stack that is not in the table overflows */
	/* Each heap keeps its intervals; or else they are handed over, if this is set. */
	bool has_intervals;
	void (*on_interval)(void *context, const struct interval *interval);
	void *context;
	/* The rest is kept by the profile. */
	uint64_t recordings; /* how many were merged into it */
	struct profile_limits limits;
	struct interner strings;
	struct interner modules;
	struct interner frames;
	struct interner stacks;
	struct timeline timeline;
	struct diagnostics diagnostics;
	VEC(struct process_profile *)
	programs; /* those of `processes` that others are folded into */
	size_t retired_count;
	size_t site_count;
	size_t new_history_rows;
};

struct profile *profile__new(void);
struct profile *profile__new_with(const struct profile_limits *limits);
void profile__free(struct profile *profile);

/* Any bytes will do: they are cleaned and cut to a limit here. NULL and "" are 0. */
uint32_t profile__string(struct profile *profile, const char *bytes);
/* For the few strings that head a report, such as a program's name: room is kept for them. */
uint32_t profile__label(struct profile *profile, const char *bytes);
/* The text moves when a string is added. */
const char *profile__text(const struct profile *profile, uint32_t string);
/* `build_id` is in hex, or NULL. */
uint32_t profile__module(struct profile *profile, const char *path, const char *build_id);
/* 0 when the table is full. */
uint32_t profile__frame(struct profile *profile, const struct frame *frame);
/* The number here of another profile's frame, or 0. */
uint32_t profile__find_frame(const struct profile *profile, const struct profile *other,
			     uint32_t frame);
/* Leaf first. STACK_OVERFLOW when the table is full or a frame is 0. */
uint32_t profile__stack(struct profile *profile, const uint32_t *frames, size_t count);
/* One more frame on top of `parent`, which may be STACK_NONE. It overflows in the same way. */
uint32_t profile__push_frame(struct profile *profile, uint32_t parent, uint32_t frame);

static inline const struct module *profile__module_at(const struct profile *profile, uint32_t id)
{
	return interner__key(&profile->modules, id);
}

static inline const struct frame *profile__frame_at(const struct profile *profile, uint32_t id)
{
	return interner__key(&profile->frames, id);
}

static inline const struct stack_node *profile__stack_at(const struct profile *profile, uint32_t id)
{
	return interner__key(&profile->stacks, id);
}

static inline const struct frame *profile__leaf(const struct profile *profile, uint32_t stack)
{
	return profile__frame_at(profile, profile__stack_at(profile, stack)->frame);
}

/* Its container's name or else its service's, for people; or "". */
const char *where_names__service(const struct where_names *where, const struct profile *profile);

/* The fullest of its tables, as a share of that table's limit. */
double profile__fullness(const struct profile *profile);
/* Exchanges their strings, modules, frames and stacks. */
void profile__swap_tables(struct profile *a, struct profile *b);

/* These stay where they are until the process is retired. */
struct process_profile *profile__add_process(struct profile *profile, int pid, const char *comm,
					     uint64_t start_ns);
/* The next four find the entry or add it. `version` may be NULL. */
void profile__add_runtime(struct profile *profile, struct process_profile *process,
			  const char *name, const char *version);
struct heap_profile *profile__heap(struct profile *profile, struct process_profile *process,
				   const char *runtime);
struct pause_profile *profile__pause_kind(struct profile *profile, struct process_profile *process,
					  const char *runtime, const char *kind);
struct fault_profile *process_profile__faults(struct process_profile *process);
/*
 * Nothing more will be added to the process, and the caller gives up its pointers. Past a limit,
 * retired processes are folded into one entry per program.
 */
void profile__retire_process(struct profile *profile, struct process_profile *process);
/* Takes out a process that has no pause in the timeline, as if it had never been. */
void profile__drop_process(struct profile *profile, struct process_profile *process);

/*
 * Weights need not add up to the heap's totals: readers scale them so that they do, leave those of
 * STACK_LOST as they are, and put a total that has no sample under STACK_UNSAMPLED.
 */
void profile__add_allocation(struct profile *profile, struct heap_profile *heap, uint32_t stack,
			     struct weight weight);
/* Takes back all that were added, but not from the open interval. */
void profile__clear_allocations(struct profile *profile, struct heap_profile *heap);
/* Pauses of one process come roughly in the order of their ends. */
void profile__add_pause(struct profile *profile, struct process_profile *process,
			struct pause_profile *kind, const struct pause *pause);
/* For a pause that was added with STACK_NONE, before it had been named. */
void profile__add_pause_stack(struct profile *profile, struct pause_profile *kind,
			      const struct pause *pause);
/* A pause must last longer than this, start to end, to be among the longest; 0 at first. */
uint64_t process_profile__longest_floor(const struct process_profile *process);
/* Its heaps, then its new memory, and then NULL. */
static inline struct heap_profile *process_profile__heap_at(const struct process_profile *process,
							    size_t index)
{
	if (index < process->heaps.count)
		return process->heaps.items[index];
	return index == process->heaps.count && process->faults ? &process->faults->touched : NULL;
}

/* Up to the end of the profile, if it is still traced. */
uint64_t process_profile__end_ns(const struct process_profile *process,
				 const struct profile *profile);
uint64_t process_profile__traced_ns(const struct process_profile *process,
				    const struct profile *profile);

/* The time in which pauses count: less than the above in a report on a part of the trace. */
uint64_t process_profile__pauses_traced_ns(const struct process_profile *process,
					   const struct profile *profile);
/* The same of the profile's duration. */
double profile__pauses_duration_ns(const struct profile *profile);
struct worst_stops process_profile__worst_stops(const struct process_profile *process);

/* The median and the 99th percentile; NAN if they are not known. */
double pause_profile__p50(const struct pause_profile *kind);
double pause_profile__p99(const struct pause_profile *kind);

/*
 * Adds all of `from`. Its processes stay apart from those that are there, and times move to the
 * clock of whichever began first, so that times of day are kept. Nothing else can be added after.
 */
void profile__merge(struct profile *into, const struct profile *from);
