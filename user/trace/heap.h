/* One allocator in one process. Its probes are always on, or on in bursts, as the governor says. */
#pragma once

#include "trace/blocks.h"
#include "trace/bursts.h"
#include "trace/probes.h"

struct heap {
	struct probes probes; /* first: a channel's owner is cast to this */
	struct heap_profile *profile;
	struct heap_profile
		*samples; /* where they go: `profile`, or `totals` for one of two parts */
	bool in_bursts;	  /* just now */
	bool broken;	  /* its probes cannot be set */
	bool is_seated;	  /* among the host's few that are on every call */
	bool was_evicted; /* from every call, for its cost */
	struct observations seen;
	struct bursts bursts;
	struct window *window; /* that is being measured, or NULL */

	struct blocks *blocks; /* with --live; or NULL */
	uint64_t gave_up_ns;   /* on following them */

	double spent_ns;   /* since it was last judged */
	double overrun_ns; /* of its share of the budget */
	uint64_t quiet_ns; /* for how long every-call would have fitted */

	/* Its part in the profile's entry, which two files with one allocator share. */
	struct heap_profile totals;
	double unsampled_bytes; /* that are in its stacks */
	double last_rate; /* in bytes a nanosecond, over the last stretch with the probes on */
};

/*
 * `source` has the probes: the allocator itself, or what samples for it. NULL if they cannot be
 * set.
 */
struct heap *heap__new(const struct instance *allocator, struct instance *source,
		       const struct probe_set *set);
void heap__free(struct heap *heap);

void heap__on_sample(struct heap *heap, const struct sample_event *sample);
void heap__on_block(struct heap *heap, const struct block_event *event);
/* Pays for the traps since the last call. Comes before the process's CPU time is read. */
void heap__pay(struct heap *heap);
/* For the stretch of time that its tracee has just measured. `used_ns` is NAN if the clock is gone.
 */
void heap__update(struct heap *heap, uint64_t wall_ns, double used_ns);
bool heap__is_alarmed(const struct heap *heap);
/* Picks the method. `spenders` is how many heaps have spent anything since the last call. */
void heap__judge(struct heap *heap, uint64_t wall_ns, double cpu_ns, unsigned int spenders);
/* Takes the probes off, unless the user asked for every call at any cost. */
void heap__leave_to_bursts(struct heap *heap);

/* What it is counted by while its probes are on all the time. */
enum method heap__method(const struct heap *heap);
/* In heap_totals.c: brings `totals` up to date. */
void heap__work_out_totals(struct heap *heap);
/* Where a heap has two parts: puts their stacks into the profile, each fitted to its own total. */
void heap__publish_parts(struct heap *heap);

/* In heap_live.c. Before its probes are first set: picks those for following blocks, if it can. */
void heap__start_following(struct heap *heap);
void heap__stop_following(struct heap *heap);
bool heap__is_following(const struct heap *heap, const struct event_header *event);
/* Puts the live heap into the profile. That takes a walk over its stacks. */
void heap__publish_live(struct heap *heap);

/* In heap_advice.c. When it falls to bursts that the user did not ask for. */
void heap__recommend_injection(const struct heap *heap);
/* At its end, if it got probes where the user had reason to expect the sampler library. */
void heap__explain_method(const struct heap *heap);

/* 0 if it wants no window. */
double heap__urgency(const struct heap *heap);
void heap__start_window(struct heap *heap);
/* Once the window is done, and the sample ring has been drained. */
void heap__end_window(struct heap *heap);

/* In heap_bypass.c: stops --live where the frees that go round an injected library cost too much.
 */
void heap__judge_bypass(struct heap *heap, uint64_t wall_ns, unsigned int spenders);
