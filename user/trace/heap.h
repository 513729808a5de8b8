/*
 * One allocator in one process. It has a source, which says where its samples come from, and a
 * duty, which says when that source is on.
 */
#pragma once

#include "kernel/window.h"
#include "trace/blocks.h"
#include "trace/probes.h"
#include "trace/source.h"

struct heap {
	struct probes probes; /* first: a channel's owner is cast to this */
	const struct source *source;
	struct duty_state duty;

	struct observations seen;
	struct bursts bursts;
	struct window *window; /* that is being measured, or NULL */
	struct blocks *blocks; /* with --live; or NULL */

	struct heap_profile *profile;
	struct heap_profile
		*samples; /* where they go: `profile`, or `totals` for one of two parts */
	/* Its part in the profile's entry, which two files with one allocator share. */
	struct heap_profile totals;
	double unsampled_bytes; /* that are in its stacks */
	double most_unsampled_bytes;
};

/*
 * `probed` has the probes: the allocator itself, or what samples for it. NULL if they cannot be
 * set.
 */
struct heap *heap__new(const struct instance *allocator, struct instance *probed,
		       const struct probe_set *set);
void heap__free(struct heap *heap);

/* `stack` is the sample's, as the profile numbers it. */
void heap__on_sample(struct heap *heap, const struct sample_event *sample, uint32_t stack);
void heap__on_block(struct heap *heap, const struct block_event *event);
/* Pays for the traps since the last call. Comes before the process's CPU time is read. */
void heap__pay(struct heap *heap);
/* For the stretch that its tracee has just measured. `used_ns` is NAN if the clock is gone. */
void heap__update(struct heap *heap, uint64_t wall_ns, double used_ns);
/* Whether it has spent its allowance, and must be judged at once. */
bool heap__is_alarmed(const struct heap *heap);
/* Decides its duty. `spenders` is how many heaps have spent anything since the last call. */
void heap__judge(struct heap *heap, unsigned int spenders);
/* Turns its source on or off as the event demands. If that fails, the duty is DUTY_OFF. */
void heap__change_duty(struct heap *heap, enum duty_event event);

/* In heap_window.c. 0 if it wants no window. */
double heap__urgency(const struct heap *heap);
void heap__start_window(struct heap *heap);
/* Once the window is done, and its samples are in. */
void heap__end_window(struct heap *heap);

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
