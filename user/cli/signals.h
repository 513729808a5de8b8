/*
 * The signals that end or steer a command. They stay blocked and are read from a descriptor, so
 * that none can come between the end of a trace and its outputs.
 */
#pragma once

#include <stdbool.h>

struct signals {
	int fd;
	/*
	 * A process that does nothing but tell whether it got a signal too. If so the signal went
	 * to the whole group or cgroup, and a launched command must not get it a second time.
	 */
	int witness;
	int witness_fd;
	bool keyboard_interrupt;
};

/* After the fork of a command, so that it gets what gctrace was given, and before any thread. */
void signals__take_over(struct signals *signals, bool has_command);
void signals__close(struct signals *signals);
/* The next one, or 0. One that would end `command` is passed on, unless that has had it or is 0. */
int signals__next(struct signals *signals, int command);
/* Passes signals on until the command, a child of ours, has ended. It is left to be reaped. */
void signals__wait_for(struct signals *signals, int command);
/* From here on they act as they would on any program. */
void signals__release(void);
