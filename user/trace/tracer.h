/*
 * A trace: one event loop, in which processes come and go, and a profile that is always
 * readable.
 */
#pragma once

#include "trace/omission.h"
#include "trace/session.h"

struct tracer;

struct step_time {
	uint64_t wall_ns;
	uint64_t cpu_ns;
};

/* The options must outlive it. */
struct tracer *tracer__new(const struct trace_options *options, struct error *error);
/* Returns once every probe is closed. */
void tracer__free(struct tracer *tracer);

int tracer__add(struct tracer *tracer, int pid, struct error *error);
/* Sets the probes of all that were added, or that the selector finds. */
void tracer__start(struct tracer *tracer);
/* Whether it has found anything to trace so far. */
bool tracer__has_probed(const struct tracer *tracer);
bool tracer__is_running(const struct tracer *tracer, int pid);
/* How many of its processes are running. */
size_t tracer__running(const struct tracer *tracer);
/* Asks the kernel, since one that was only just heard of may have ended already. */
bool tracer__has_live_process(const struct tracer *tracer);
bool tracer__left_out_children(const struct tracer *tracer);

/* Waits for work, at most until the deadline, and does it. True if `fd` became readable. */
bool tracer__step(struct tracer *tracer, uint64_t deadline_ns, int fd);
/* Goes on stepping until the samples that it has read so far are in the profile, or are overdue. */
void tracer__catch_up(struct tracer *tracer);
/* From a wakeup to the next wait, with what the caller did between two steps. */
struct step_time tracer__longest_step(const struct tracer *tracer);
struct session *tracer__session(struct tracer *tracer);
/* Takes off every probe that needs the governor's eye, before gctrace is stopped. */
void tracer__suspend(struct tracer *tracer);
/* Probes come off in the background. This returns once all that were closed are off. */
void tracer__await_probes(struct tracer *tracer);
/* Takes the probes off, and completes the profile. */
void tracer__stop(struct tracer *tracer);

/* Whether it probes every allocation, return and free of some heap; and what a block costs so. */
bool tracer__follows_every_call(const struct tracer *tracer, uint64_t *block_ns);

/* With all that is kept aside while tracing. It ends each process's interval. */
const struct profile *tracer__snapshot(struct tracer *tracer);
/* As of the last step. */
struct profile *tracer__profile(struct tracer *tracer);

bool tracer__is_bursting(const struct tracer *tracer);
/* As trace/compaction.h says: every number of a string or a stack in the profile changes. */
void tracer__compact_stacks(struct tracer *tracer);
/* Of the processes that run. NOT_OMITTED has those that are traced in full. */
void tracer__count_omissions(const struct tracer *tracer, uint64_t counts[OMISSION_COUNT]);
/* CPU time that this thread spent for a client, who must not be able to use the budget up. */
void tracer__exempt(struct tracer *tracer, uint64_t cpu_ns);
