/*
 * Where a heap's counts and samples come from. Each source is one file, source_NAME.c, and one row
 * of the table in source.c. It says how it is turned on and what its evidence means; when it is on
 * is for budget/duty.h to decide. Only a runtime that has allocation probes or a counter of bytes
 * gets a heap, and so a source: see has_own_heap() in instance.c. The hooks never call heap.c.
 */
#pragma once

#include "budget/duty.h"
#include "measure/bursts.h"

struct heap;
struct instance;
struct probes;

/* Long enough for hundreds of calls, and too short for a request to notice. */
#define WINDOW_NS 500000.0

struct window_plan {
	double length_ns;
	bool skips_unused;   /* probe points that have never been hit */
	bool has_echo;	     /* a second probe, which times the traps */
	double max_interval; /* between samples, in bytes */
};

struct source {
	/* What the outputs call it: as a rule, and once the process has run while it was off. */
	enum method method;
	enum method method_with_gaps;
	bool is_sparse;		/* as in budget/duty.h */
	bool samples_in_target; /* so its counts are estimates, and the budget does not pace it */

	/* Whether it takes this runtime's heap. One that --method chooses checks that here. */
	bool (*serves)(const struct instance *instance);
	/* For DUTY_ALWAYS. A burst's window goes round these, and sets the heap's uprobes. */
	int (*turn_on)(struct probes *probes);
	void (*turn_off)(struct probes *probes);
	/* From `heap->seen`, once every heap of the process is up to date. */
	struct heap_totals (*totals)(struct heap *heap);

	/* The rest is optional. */
	/* Adds its own evidence to `heap->seen`, after a stretch in which so much was counted. */
	void (*observe)(struct heap *heap, struct tally counted);
	/* Only for a source of uprobes. Without this it has no bursts, and is always on. */
	struct window_plan (*plan_window)(const struct bursts *bursts);
	/* For a cost of its own that the duty does not govern. */
	void (*judge)(struct heap *heap, const struct duty_stretch *stretch);
};

/* The first of the table that serves it. */
const struct source *source_for(const struct instance *instance);
