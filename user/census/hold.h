/* Holds a process still for a moment, so that it runs on whatever becomes of gctrace. */
#pragma once

#include <stdatomic.h>

#include "census/trigger.h"

struct hold_moment {
	uint64_t start_ns;
	uint64_t deadline_ns;
	uint64_t arguments[TRIGGER_ARGUMENTS]; /* at the trigger's probe point */
	const atomic_bool *is_cancelled;
};

/* Whoever waits for a hold. */
struct hold_watcher {
	int fd;
	/* Called when `fd` is readable, and a few times a second. False cancels the hold. */
	bool (*goes_on)(void *context);
	void *context;
};

struct hold_request {
	const struct process *process;
	struct trigger *trigger; /* NULL to hold it at once */
	uint64_t wait_until_ns;
	uint64_t max_hold_ns;
	struct hold_watcher watcher;
	/* Runs on another thread, and must return by the deadline or once it is cancelled. */
	void (*while_held)(void *context, const struct hold_moment *moment);
	void *context;
};

/*
 * Returns 0 if the process stood still all through while_held(). These have no message: -ETIMEDOUT
 * if the trigger never fired, -ETIME if a thread did not stop in time, -EINTR if it was cancelled,
 * -ESRCH if the process ended, and -ENOEXEC if it ran another program.
 */
int hold_process(const struct hold_request *request, uint64_t *held_ns, struct error *error);
