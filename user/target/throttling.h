/* For how long a cgroup's CPU quota has kept a process off the CPU. */
#pragma once

#include <stdint.h>

#include "target/process.h"

#define THROTTLING_HISTORY 16

/* All zeroes is one that has no quota. */
struct throttling {
	char *directory; /* of the nearest cgroup that has a quota, or NULL */
	uint64_t first_ns;
	struct throttling_poll {
		uint64_t time_ns;
		uint64_t throttled_ns;
	} polls[THROTTLING_HISTORY]; /* the latest first */
};

void throttling__open(struct throttling *throttling, const struct process *process);
void throttling__close(struct throttling *throttling);
/* Returns the total since it was opened, or NAN with no quota. */
double throttling__poll(struct throttling *throttling);
/* From the last poll before that time up to now; NAN with no quota. */
double throttling__since(const struct throttling *throttling, uint64_t time_ns);
