/* Takes censuses of one process: finds its runtime, holds it, walks its heap, names the types. */
#pragma once

#include "census/hold.h"
#include "profile/profile.h"

struct census_options {
	bool now;
	bool pages;
	bool is_series;
	uint64_t max_hold_ns;
	struct hold_watcher watcher;
};

struct census_taker;

/* The process is not touched yet. */
struct census_taker *census_taker__new(int pid, const struct census_options *options,
				       struct error *error);
void census_taker__free(struct census_taker *taker);

/*
 * Puts a census in the profile, in place of the last. These leave room for another try: -ETIMEDOUT
 * if the moment did not come, and -EINTR if the watcher cancelled it. -ESRCH: the process is gone.
 * -ENOEXEC: it has called exec, and its heap is another program's.
 */
int census_taker__take(struct census_taker *taker, uint64_t wait_ns, struct error *error);

struct profile *census_taker__profile(struct census_taker *taker);
const struct process *census_taker__process(const struct census_taker *taker);
