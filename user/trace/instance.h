/* One runtime in one process: what its collector and its heap share. */
#pragma once

#include "runtime/plan.h"

struct tracee;

struct instance {
	struct tracee *tracee;
	const struct runtime_plan *plan;
	struct runtime_process process;
	uint64_t mapped_ns; /* when its address was known */
	bool is_started;
	bool has_failed;       /* to set some of its probes */
	bool is_claimed;       /* a sampler that serves an allocator */
	bool could_be_wrapped; /* by the sampler library, had the program been started with it */
	struct collector *collector; /* or NULL */
	struct heap *heap;	     /* or NULL */
	struct heap *direct;	     /* the part of it that is governed apart; or NULL */

	/* The runtime's counter of allocated bytes, where it is polled. */
	bool was_polled;
	uint64_t first_poll;
	uint64_t last_poll;
	double seen_at_last_poll;
};

/* Holds a reference to the file. It has no probes yet. */
struct instance *instance__new(struct tracee *tracee, struct elf_file *file, uint64_t bias,
			       const struct runtime_plan *plan);
/* Sets its probes. The process's other runtimes must be known, since one may sample for it. */
void instance__start(struct instance *instance);
void instance__move(struct instance *instance, uint64_t bias, uint64_t time_ns);
/* Frees its collector and its heap too. */
void instance__free(struct instance *instance);

/* The bytes allocated by the runtime's own count, or NAN. `seen` is what the probes make of it. */
double instance__count_bytes(struct instance *instance, double seen);
