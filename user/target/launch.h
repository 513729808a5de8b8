/*
 * Starting a command so that its probes are on before it allocates.
 *
 * The command is held with ptrace at a system call of the dynamic linker, once its libraries are
 * mapped. Nothing in it is changed, so if gctrace dies meanwhile, the kernel lets it run on.
 */
#pragma once

#include <stdbool.h>

#include "util/error.h"

struct launch {
	int pid;
	int channel; /* to the child, until it has called exec */
	bool started;
	bool held;
	bool ended;
	int status; /* once it has ended, as a shell would report it */
	int signal; /* that ended it, or 0 */
	int pending_signal;
	const char *command;
};

/*
 * Forks a child that waits, so call this before changing anything that it would inherit. The child
 * calls `prepare` just before exec; that returns 0 or a negative errno.
 */
int launch__fork(struct launch *launch, char **argv, int (*prepare)(void *context), void *context,
		 struct error *error);
/* Runs the command up to the point where it is held. `held` stays false if ptrace is denied. */
int launch__start(struct launch *launch, struct error *error);
void launch__release(struct launch *launch);
/* Waits for its end. A child that was never started just ends. */
void launch__reap(struct launch *launch);
