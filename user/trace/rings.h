/* Reads the two rings. A pause goes to its collector at once, and a sample into its queue. */
#pragma once

#include "trace/targets.h"

struct ring_buffer;

struct rings {
	struct targets *targets;
	struct ring_buffer *pauses;
	struct ring_buffer *samples;
	uint64_t deadline_ns; /* reading stops at an event that is later than this */
	size_t copied;
	bool is_behind; /* there were too many samples for the last call */
};

/* Adds both to the epoll of the targets, with 0 for data. */
int rings__open(struct rings *rings, struct targets *targets, struct error *error);
void rings__close(struct rings *rings);
/* Reads all that came before the call, unless it `is_behind`. False if more are waiting. */
bool rings__drain(struct rings *rings);
