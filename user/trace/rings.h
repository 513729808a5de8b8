/* Reads the two rings. A pause goes to its collector at once, and a sample into its queue. */
#pragma once

#include "trace/family.h"

struct ring_buffer;

struct rings {
	struct family *family;
	struct ring_buffer *pauses;
	struct ring_buffer *samples;
	uint64_t deadline_ns; /* reading stops at an event that is later than this */
	size_t copied;
	bool is_behind; /* there were too many samples for the last call */
};

/* Adds both to the family's epoll, with 0 for data. */
int rings__open(struct rings *rings, struct family *family, struct error *error);
void rings__close(struct rings *rings);
/* Reads all that came before the call, unless it `is_behind`. False if more are waiting. */
bool rings__drain(struct rings *rings);
