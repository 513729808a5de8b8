/*
 * A probe that never fires looks just like a process that does nothing. So a tracee's results are
 * checked against what is known apart from its probes: its code as it is in memory, the growth of
 * its memory, and its runtimes' own counts. What disagrees is a blind spot.
 */
#pragma once

#include "measure/crosscheck.h"

#include "profile/diagnose.h"

#define MAX_BLIND_SETS 16

struct heap;
struct instance;
struct live_facts;
struct probes;
struct tracee;

/* It owns nothing, and free() is enough. */
struct evidence {
	const struct probes *blind_sets[MAX_BLIND_SETS];
	size_t blind_count;	 /* with more than fit, all are taken to be */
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

/* Whether some of them cannot fire, or could not for a while. */
bool evidence__is_blind(const struct probes *probes);
/* `why` ends a sentence. */
void evidence__mark_blind(const struct probes *probes,
			  void (*diagnose)(struct about, bool of_pauses, const char *path));
/* Several heaps may add up to one entry of the profile. */
bool heap__is_first_of_entry(const struct heap *heap);

/* In evidence_code.c. Before its runtimes are looked for: gives copied code its file back. */
void evidence__find_copied_code(struct tracee *tracee);
/* With `now`, whether or not it is time to. */
void evidence__check_code(struct tracee *tracee, bool now);

/* In evidence_memory.c. */
void evidence__measure_memory(struct tracee *tracee);
void evidence__explain_growth(struct tracee *tracee);
void evidence__describe_memory(const struct tracee *tracee, struct live_facts *facts);
