/* One runtime in one process: what its collector and its heap share. */
#pragma once

#include "runtime/plan.h"

struct tracee;

/* What the probes make of a heap's bytes. */
struct seen_bytes {
	double counted;
	double estimated; /* from bursts; each new one revises it */
};

struct instance {
	struct tracee *tracee;
	const struct runtime_plan *plan;
	struct runtime_plan *fitted; /* that plan, where it is this process's own; or NULL */
	struct runtime_process process;
	uint64_t mapped_ns; /* when its address was known */
	uint64_t loaded_ns; /* when its file was mapped, if that was under our eyes; else 0 */
	bool is_started;
	bool has_failed;       /* to set some of its probes */
	bool is_claimed;       /* a sampler that serves an allocator */
	bool could_be_wrapped; /* by the sampler library, had the program been started with it */
	struct heap_profile *unprobed; /* the entry of its heap, if that got no probes */
	struct collector *collector;   /* or NULL */
	struct heap *heap;	       /* or NULL */
	struct heap *direct;	       /* the part of it that is governed apart; or NULL */

	/* The runtime's counter of allocated bytes, where it is polled. */
	bool was_polled;
	uint64_t first_poll;
	uint64_t last_poll;
	uint64_t first_lag; /* by which those two may have been behind */
	uint64_t last_lag;
	uint64_t last_step;
	double last_count;
	double earlier_bytes; /* from before its library was loaded anew */
	struct seen_bytes seen_at_last_poll;
	/* The same counter, as the reader passes it on at each collection. */
	double last_report;
	double counted_at_last_report;
	bool has_tail; /* the count lacks its last reading, and ends with what the probes saw */
	double likely_most; /* of the bytes, if bursts may have missed the last of them */
};

/* Holds a reference to the file. It has no probes yet. */
struct instance *instance__new(struct tracee *tracee, struct elf_file *file, uint64_t bias,
			       const struct runtime_plan *plan);
/* Sets its probes. The process's other runtimes must be known, since one may sample for it. */
void instance__start(struct instance *instance);
void instance__move(struct instance *instance, uint64_t bias, uint64_t time_ns);
/* Frees its collector and its heap too. */
void instance__free(struct instance *instance);

/* The bytes allocated by the runtime's own count, or NAN. */
double instance__count_bytes(struct instance *instance, struct seen_bytes seen);
