/* What GHC's reader needs to know of a process, and what it tells user space. */
#pragma once

#include "gctrace/reading.h"
#include "gctrace/runtime/ghc_layout.h"

enum ghc_probe_id {
	GHC_REFILL = 1, /* Haskell code is about to return to the scheduler */
	GHC_LARGE,	/* in allocateMightFail(), with its arguments still in their registers */
	GHC_START,	/* operand: capability */
	GHC_END,	/* operands: capability, live words, copied words, generation */
};

enum ghc_pause_kind {
	GHC_MINOR,
	GHC_MAJOR,
	GHC_NONMOVING_SYNC,
	GHC_COLLECTION, /* of a version whose generations cannot be told */
};

struct ghc_details {
	__u64 capability;
	__u64 chunk; /* the newest of the running thread's stack; or 0 */
	__u64 code;  /* of the function or thunk that has yet to push a frame; or 0 */
};

#define GHC_TABLE_CANDIDATES 4
/* The global is the array or points to it, and a library reaches globals through its GOT. */
#define GHC_TABLE_INDIRECTIONS 3
#define GHC_MAX_CAPABILITIES 256
#define GHC_BYTE_ARRAY_PRIMITIVES 3

/* Where the counts of allocated words are. */
struct ghc_counters {
	__u64 total_allocated; /* its offset in a Capability, which differs with the version */
	/* One of these leads to the array of capabilities. Only a running process tells which. */
	__u64 table_candidates[GHC_TABLE_CANDIDATES];
};

struct ghc_state {
	__u64 run;	   /* tells this program run from others */
	__u64 enter_frame; /* stg_enter_info */
	__u64 reported;	   /* bytes, by all capabilities */
	__u64 table;	   /* the array of capabilities, as last found */
	struct ghc_counters counters;
	struct memory_range byte_array_primitives[GHC_BYTE_ARRAY_PRIMITIVES];
};
