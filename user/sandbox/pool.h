/* gctrace's side of the broker: the parsers that are alive, and what each owner's have cost. */
#pragma once

#include <time.h>

#include "sandbox/job.h"

#define CHECK_EVERY_MS 25

/* All zeroes is none. While it is claimed, it is its caller's alone. */
struct parser {
	int pid;
	int channel; /* its calls time out every CHECK_EVERY_MS */
	clockid_t clock;
	uid_t owner;
	bool is_claimed;
	uint64_t used_ns;
	uint64_t unmeasured_ns; /* in calls since `memory` was read */
	uint64_t memory;
	uint64_t cpu_ns;
};

/* Sends a job to the broker. Returns its channel, or -errno. */
int pool_submit(const struct origin *origin, sandbox_setup *setup);
/* False, with no claim, if the owner has had its share of time. The parser may have been ended. */
bool pool_claim(struct parser *parser, uid_t owner);
/* For a claimed one that is not alive. */
void pool_add(struct parser *parser, int pid, int channel);
/* Charges the time since the claim, of which the parser ran for `cpu_ns` at least. */
void pool_release(struct parser *parser, uint64_t cpu_ns);
void pool_end(struct parser *parser);
