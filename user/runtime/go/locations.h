/* The runtime's functions that gctrace probes or learns a layout from. */
#pragma once

#include "arch/x86_64/decoder.h"
#include "gctrace/runtime/go.h"
#include "runtime/go/functions.h"

enum go_location {
	GO_AT_STOP,
	GO_AT_START,
	GO_AT_REFILL,
	GO_AT_RELEASE,
	GO_AT_LARGE,
	GO_AT_RESET_LIVE,
	GO_AT_UPDATE,
	GO_AT_SYSTEM_STACK,
	GO_LOCATIONS,
};

struct go_locations {
	const struct go_code *code;
	struct decoder decoder;
	struct listing functions[GO_LOCATIONS]; /* empty unless found and decoded */
	bool has_runtime;
	uint64_t starters[GO_STARTERS]; /* 0 for one that was not found */
	struct go_layout layout;
};

bool go_locations__open(struct go_locations *locations, const struct go_code *code);
void go_locations__close(struct go_locations *locations);

/* These return 0 if there is no such place. */

/*
 * One that each call passes once, with the `wanted` DWARF registers as they were. The entry is
 * none: a function starts over when its stack has had to grow.
 */
uint64_t go_locations__entry(struct go_locations *locations, enum go_location which,
			     uint32_t wanted);
/* The last branch of stopTheWorldWithSema(). */
uint64_t go_locations__stopped(const struct go_locations *locations);
/*
 * Where startTheWorldWithSema() returns its own reading of the clock. A probe before that reading
 * would be early: the threads that it has just woken often take its CPU.
 */
uint64_t go_locations__started(const struct go_locations *locations);

/* Fills in the offsets of `layout`, and the addresses of its counters. */
void go_locations__read_layout(struct go_locations *locations);
