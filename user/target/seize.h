/* Becoming a thread's tracer, which does not stop it. */
#pragma once

#include "target/process.h"

/*
 * Runs `trace` on a new thread, and `meanwhile`, unless NULL, on this one. The new thread's end
 * detaches its tracees, stopped or not, and that has happened by the time that this returns.
 */
int run_tracing_thread(void (*trace)(void *context), void (*meanwhile)(void *context),
		       void *context, struct error *error);

/* Two errors have no message: -ESRCH for a thread that has ended, -EALREADY for one of ours. */
int seize_thread(const struct process *process, int tid, long options, struct error *error);
