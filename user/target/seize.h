/* Becoming a thread's tracer, which does not stop it. */
#pragma once

#include "target/process.h"

/* Two errors have no message: -ESRCH for a thread that has ended, -EALREADY for one of ours. */
int seize_thread(const struct process *process, int tid, long options, struct error *error);
