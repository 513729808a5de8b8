/* The places in GHC's runtime that gctrace needs, as its file numbers them. 0 if not found. */
#pragma once

#include "arch/x86_64/references.h"
#include "gctrace/runtime/ghc.h"

#define MAX_REFILL_JUMPS 4

struct ghc_locations {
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

	struct ghc_counters counters;
};

/* False if the file does not hold GHC's runtime. */
bool ghc_find_locations(struct elf_file *file, struct ghc_locations *locations);
/* Variables of which one is gc_threads. Only a running process tells which. The caller frees it. */
addresses ghc_find_thread_tables(struct elf_file *file, const struct ghc_locations *locations);

bool ghc_is_known(const struct ghc_locations *locations);
bool ghc_is_threaded(const struct ghc_locations *locations);
bool ghc_is_profiled(const struct ghc_locations *locations);
