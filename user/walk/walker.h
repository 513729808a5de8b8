/* What a runtime supplies, so that a census can be taken of its heap. */
#pragma once

#include <linux/types.h>

#include "gctrace/trigger.h"
#include "target/code.h"
#include "walk/walk.h"

struct runtime_process;

/* Where a runtime's heap can be walked. The locations are addresses in its file. */
struct hold_point {
	code_locations locations;
	struct trigger_condition condition;
};

/* Any bytes will do. Keys that get one name become one type. */
struct type_name {
	char name[PROFILE_TEXT_SIZE];
	const char *kind; /* a constant, or NULL */
	char module[256];
};

struct heap_walker {
	const char *title;	    /* "OCaml" */
	const char *how_to_collect; /* completes "to cause one, " */
	const char *uncounted;	    /* what the runtime counts and a walk cannot see; or NULL */

	/*
	 * While the process runs: finds what the walk needs, and the hold point. That is NULL for
	 * a walk at any moment. Returns the state for the other hooks, or NULL and an error.
	 */
	void *(*prepare)(const struct runtime_process *process, struct hold_point *point,
			 struct error *error);
	/* While it is held, perhaps several times. */
	void (*walk)(void *state, struct heap_walk *walk);
	/* Once it runs again; it may even have ended. `name` starts out zeroed. */
	bool (*name)(void *state, uint64_t key, struct type_name *name);
	void (*release)(void *state);
};
