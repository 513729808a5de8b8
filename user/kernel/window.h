/* One burst: a worker sets the probes, lets them count for a moment, and takes them off. */
#pragma once

#include "kernel/kernel.h"

struct window {
	struct kernel *kernel;
	struct workers *workers;
	struct channel *channel;
	link_requests requests;
	uint32_t id;
	int pid;
	uint64_t length_ns; /* as meant, and then as it was */

	/* The worker's, until it is done. */
	int err;
	struct cpu_tally *tallies;
	bool done;
};

/*
 * Takes over the requests. The CPUs' tallies serve one window at a time, and the channel and the
 * requests' files must stay until it is done.
 */
struct window *window__start(struct kernel *kernel, struct workers *workers,
			     struct channel *channel, link_requests requests, int pid,
			     uint64_t length_ns);
bool window__is_done(const struct window *window);
void window__free(struct window *window);
