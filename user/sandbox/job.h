/* What gctrace asks of the broker, in a packet. */
#pragma once

#include "sandbox/channel.h"
#include "sandbox/sandbox.h"

#define BROKER_NAME "gctrace-broker"
#define BROKER_JOBS_FD 3
#define MAX_JOB_SIZE (16 << 10)

/*
 * The first packet back on `channel` has an error for its word, or the parser's PID, or 0 with the
 * handle. After that, a call's word names its function, and an answer's is 0 or an error.
 */
struct job {
	int channel;
	struct origin origin;
	sandbox_setup *setup; /* NULL to find the handle, with no parser */
	uint64_t memory;      /* the most that the parser may take */
};

/* The packet borrows the descriptors. */
void job__put(const struct job *job, struct packet *packet);
/* The job borrows all from the packet. */
bool job__take(struct job *job, struct packet *packet);

/* The same in every process of this executable, wherever that is loaded. */
#define word_of_function(function) ((int64_t)((uintptr_t)(function) - (uintptr_t)job__put))
#define function_of_word(type, word) ((type *)((uintptr_t)job__put + (uintptr_t)(word)))

/* In broker.c. Returns its PID and the socket for its jobs, or -errno. */
int broker_spawn(int *jobs_fd);
