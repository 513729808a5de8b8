/* The places in GHC's runtime that gctrace needs, as its file numbers them. 0 if not found. */
#pragma once

#include "target/elf_file.h"

#define MAX_TABLE_CANDIDATES 4
#define MAX_REFILL_JUMPS 4

/* What is kept with the file, for each process that runs it. */
struct ghc_globals {
	uint64_t total_allocated; /* its offset in a Capability */
	/* One of these leads to the array of capabilities. Only a running process tells which. */
	uint64_t table_candidates[MAX_TABLE_CANDIDATES];
};

struct ghc_landmarks {
	char version[16];
	char way[32]; /* such as rts_thr_dyn */

	uint64_t start_sync; /* threaded only, as are the last two */
	uint64_t start_collection;
	uint64_t end_collection;
	uint64_t start_nonmoving_sync;
	uint64_t end_nonmoving_sync;

	/* Instructions within functions. These need symbols. */
	uint64_t refills[MAX_REFILL_JUMPS];
	uint64_t large_allocation;

	struct ghc_globals globals;
};

/* False if the file does not hold GHC's runtime. */
bool ghc_find_landmarks(struct elf_file *file, struct ghc_landmarks *landmarks);
