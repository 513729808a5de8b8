/* What a census shares with the BPF program that stops a thread at the end of a collection. */
#pragma once

#define TRIGGER_ARGUMENTS 6

/* A hit counts if a 32-bit argument, or else a variable, has at least some value. */
struct trigger_condition {
	__u64 variable; /* its address, or 0 */
	__u32 argument; /* counted from 1, or 0 */
	__s32 at_least;
};

struct trigger_state {
	struct trigger_condition condition;
	__u32 is_armed; /* a hit that counts disarms it */
	__u32 refusals; /* hits on a thread that had no signal to spare */

	/* Of the hit. */
	__u32 signal;
	__u32 own_tid; /* as the thread's own PID namespace numbers it */
	__u64 time_ns;
	__u64 arguments[TRIGGER_ARGUMENTS];
};
