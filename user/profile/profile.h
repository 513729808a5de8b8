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

#include "util/vec.h"

/* One function in a stack. */
struct frame {
	uint64_t address; /* of the call, as the module's ELF file numbers it */
	uint32_t module;
	uint32_t name;
	uint32_t file;
	uint32_t line;
	uint32_t inlined; /* 1 if it was inlined into the next frame towards the root */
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
};

/* The contract's name for it: "every-call". */
const char *method_name(enum method method);

/* What the samples of one stack stand for. */
struct weight {
	double amount;	/* bytes, or nanoseconds of pause */
	double objects; /* blocks, or pauses */
	uint64_t samples;
};

/* One allocator of one process. The tracer assigns the totals; NAN is "not known". */
struct heap_profile {
	uint32_t runtime;
	enum method method; /* the roughest one that had a part in it */
	bool estimated;
	double bytes;
	double objects;
	double bytes_low; /* the likely range of an estimate */
	double bytes_high;
	uint64_t windows; /* bursts that saw the process run */
	uint64_t samples; /* counted by profile__add_allocation() */
};

/* One kind of pause of one process. */
struct pause_profile {
	uint32_t runtime;
	uint32_t kind;
	bool is_gc; /* false goes to "other_stops" */
};

struct runtime_profile {
	uint32_t name;
	uint32_t version;
};

/* One program run by one process: an exec starts another. */
struct process_profile {
	int pid;
	uint32_t comm;
	uint64_t start_ns; /* when tracing of it began */
	uint64_t end_ns;   /* 0 while it is traced */
	uint64_t late_ns;  /* how long a descendant ran before its probes were on */
	uint64_t cpu_ns;   /* that it used while traced */
	VEC(struct runtime_profile) runtimes;
	VEC(struct pause_profile *) pauses;
	VEC(struct heap_profile *) heaps;
};

struct pause {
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
	uint64_t overflowed_samples;  /* filed under STACK_OVERFLOW */
	uint64_t impossible_requests; /* larger than the machine's memory, and not counted */
	uint64_t late_processes;      /* descendants that ran a while before their probes were on */
	uint64_t missed_processes;    /* descendants that ended before that */
	uint64_t process_events;      /* forks, execs and library loads that the kernel dropped */
};

/* What tracing cost, as CPU time. */
struct overhead {
	uint64_t tracer_ns;	 /* measured */
	uint64_t alloc_probe_ns; /* in the targets: hits times the measured cost of one */
	uint64_t pause_probe_ns;
	uint64_t target_ns; /* all that the targets used, the probes included */
};

struct profile {
	uint64_t start_ns;
	uint64_t start_unix_ns; /* the same instant on the wall clock */
	uint64_t duration_ns;
	VEC(struct process_profile *) processes;
	struct losses lost;
	struct overhead overhead;
};

struct profile *profile__new(void);
void profile__free(struct profile *profile);

/* Any bytes will do: they are cleaned and cut to a limit here. NULL and "" are 0. */
uint32_t profile__string(struct profile *profile, const char *bytes);
const char *profile__text(const struct profile *profile, uint32_t string);
/* `build_id` is in hex, or NULL. */
uint32_t profile__module(struct profile *profile, const char *path, const char *build_id);
/* 0 when the table is full. */
uint32_t profile__frame(struct profile *profile, const struct frame *frame);
/* Leaf first. STACK_OVERFLOW when the table is full or a frame is 0. */
uint32_t profile__stack(struct profile *profile, const uint32_t *frames, size_t count);

/* A sentence that the reader of every report should see. Repeats are dropped. */
void profile__note(struct profile *profile, const char *sentence);

/* These stay where they are until the process is retired. */
struct process_profile *profile__add_process(struct profile *profile, int pid, const char *comm,
					     uint64_t start_ns);
/* The next three find the entry or add it. `version` may be NULL. */
void profile__add_runtime(struct profile *profile, struct process_profile *process,
			  const char *name, const char *version);
struct heap_profile *profile__heap(struct profile *profile, struct process_profile *process,
				   const char *runtime);
struct pause_profile *profile__pause_kind(struct profile *profile, struct process_profile *process,
					  const char *runtime, const char *kind);
/*
 * Nothing more will be added to the process, and the caller gives up its pointers. Past a limit,
 * retired processes are folded into one entry per program.
 */
void profile__retire_process(struct profile *profile, struct process_profile *process);
/* Takes out a process to which no pause or allocation was added, as if it had never been. */
void profile__drop_process(struct profile *profile, struct process_profile *process);

/*
 * Weights need not add up to the heap's totals: readers scale them so that they do, leave those of
 * STACK_LOST as they are, and put a total that has no sample under STACK_UNSAMPLED.
 */
void profile__add_allocation(struct profile *profile, struct heap_profile *heap, uint32_t stack,
			     struct weight weight);
/* Pauses of one process come roughly in the order of their ends. */
void profile__add_pause(struct profile *profile, struct process_profile *process,
			struct pause_profile *kind, const struct pause *pause);
/* A pause of this process must be longer than this to be listed among its longest; 0 at first. */
uint64_t process_profile__longest_floor(const struct process_profile *process);
