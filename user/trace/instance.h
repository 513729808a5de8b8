/* One runtime in one process: what its collector and its heap share. */
#pragma once

#include <math.h>

#include "measure/counter.h"
#include "runtime/plan.h"

struct tracee;

struct instance {
	struct tracee *tracee;
	const struct runtime_plan *plan;
	struct runtime_plan *fitted; /* that plan, where it is this process's own; or NULL */
	struct runtime_process process;
	uint64_t mapped_ns; /* when its address was known */
	uint64_t loaded_ns; /* when its file was mapped, if that was under our eyes; else 0 */
	int reader;	    /* its number, 0 if it has none, or why it could not be loaded */
	bool is_started;
	bool has_failed;       /* to set some of its probes */
	bool is_claimed;       /* a sampler that serves an allocator */
	bool could_be_wrapped; /* by the sampler library, had the program been started with it */
	struct heap_profile *unprobed; /* the entry of its heap, if that got no probes */
	struct collector *collector;   /* or NULL */
	struct heap *heap;	       /* or NULL */
	struct heap *direct;	       /* the part of it that is governed apart; or NULL */
	struct runtime_counter counter;
};

/* Holds a reference to the file. It has no probes yet. */
struct instance *instance__new(struct tracee *tracee, struct elf_file *file, uint64_t bias,
			       const struct runtime_plan *plan);
/* Sets its probes. The process's other runtimes must be known, since one may sample for it. */
void instance__start(struct instance *instance);
void instance__move(struct instance *instance, uint64_t bias, uint64_t time_ns);
/* Frees its collector and its heap too. */
void instance__free(struct instance *instance);

/* Its counter as it is in the process's memory now. */
static inline struct counter_reading instance__poll(struct instance *instance)
{
	const struct runtime *runtime = instance->plan->runtime;
	struct counter_reading reading = { .reported = NAN };

	if (runtime->read_lag)
		reading.lag = runtime->read_lag(&instance->process);
	reading.is_polled = runtime->read_allocated &&
			    runtime->read_allocated(&instance->process, &reading.polled);
	return reading;
}
