/* Whether what the probes saw agrees with what is known apart from them. */
#pragma once

#include "target/footprint.h"

/* How much of the code at a probe's address is compared. */
#define CODE_SAMPLE_SIZE 16
#define MAX_BREAKPOINT_SIZE 4

/* What is at the address of one probe. */
struct probe_place {
	bool is_code;	   /* executable memory */
	bool is_from_file; /* the one that the probe is set on */
	bool takes_probes; /* the kernel sets none in shared or writable memory */
	bool is_set;	   /* the probe is on just now */
	size_t size;	   /* of the next two; 0 if they could not be read */
	uint8_t in_memory[CODE_SAMPLE_SIZE];
	uint8_t in_file[CODE_SAMPLE_SIZE];
};

struct breakpoint {
	size_t size;
	uint8_t bytes[MAX_BREAKPOINT_SIZE];
};

/* From best to worst. */
enum probe_state {
	PROBE_WORKS,	   /* as far as is known, or its code is no longer loaded */
	PROBE_ABSENT,	   /* the code runs from its file, with no breakpoint */
	PROBE_CODE_COPIED, /* the code runs from a copy, in which no probe fires */
	PROBE_TRAP_COPIED, /* and the breakpoint was copied too: to reach it kills the process */
};

enum probe_state judge_probe(const struct probe_place *place, const struct breakpoint *breakpoint);

#define HISTORY_POINTS 64

/* A process's memory over a trace. All zeroes is an empty one. */
struct memory_history {
	struct footprint first;
	struct footprint last;
	struct footprint largest;
	double most_threads;
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t step_ns;
	double highs[HISTORY_POINTS]; /* the most growth so far, at the end of each step */
};

void memory_history__add(struct memory_history *history, uint64_t time_ns,
			 const struct footprint *footprint);
/* From the first reading. Shared memory mapped by then may be another's: it is left out. */
double memory_history__growth(const struct memory_history *history, const struct footprint *now);
/* By how much it rose above all of the first half of the trace. */
double memory_history__late_growth(const struct memory_history *history, uint64_t end_ns);

/* All that was seen to need memory. */
struct known_needs {
	double allocated; /* the most that malloc and its like may have handed out; or NAN */
	double blocks;
	double collected_heap; /* the same on collected heaps */
	bool has_collector;
	bool has_collected;
	double code; /* generated, or loaded while tracing */
};

/* The growth at the largest, if those needs cannot explain it; else 0. */
double unexplained_growth(const struct memory_history *history, const struct known_needs *needs);

/* Whether the probes saw so much less than the runtime counted that something must bypass them. */
bool misses_bytes(double counted, double unsampled);
bool misses_collections(uint64_t counted, uint64_t pauses);
