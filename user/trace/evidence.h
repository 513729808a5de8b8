/*
 * A probe that never fires looks just like a process that does nothing. So a tracee's results are
 * checked against what is known apart from its probes: its code as it is in memory, the growth of
 * its memory, and its runtimes' own counts. What disagrees is a blind spot.
 */
#pragma once

#include "measure/crosscheck.h"

struct live_facts;
struct tracee;

/* It owns nothing, and free() is enough. */
struct evidence {
	uint64_t arrivals;	 /* of the mappings that have been looked at */
	uint64_t checked_ns;	 /* when its code last was */
	uint64_t checked_cpu_ns; /* and the process's CPU time then */
	uint64_t check_cost_ns;
	unsigned int checks_owed;
	unsigned int vain_checks; /* in a row, of memory that lies where probed code was */

	bool knows_collections;
	uint64_t first_collections; /* by the runtime's own count */

	struct memory_history memory;
	double rss; /* when that was last added to */
	bool told_of_growth;
	bool told_of_unfollowed_growth;
};

/* After each update, once the totals are in the profile. It takes back those that are unknown. */
void evidence__update(struct tracee *tracee);
/* Before its results are read: notes what disagrees with them. */
void evidence__publish(struct tracee *tracee);

/*
 * In evidence_code.c. Before its runtimes are looked for: gives copied code its file back. If it
 * may wait, the files that are still being read go into `awaited`.
 */
void evidence__find_copied_code(struct tracee *tracee, bool may_wait);
/* With `now`, whether or not it is time to. */
void evidence__check_code(struct tracee *tracee, bool now);

/* In evidence_memory.c. */
void evidence__measure_memory(struct tracee *tracee);
void evidence__explain_growth(struct tracee *tracee);
void evidence__describe_memory(const struct tracee *tracee, struct live_facts *facts);
