/* What GHC's reader needs to know of a process, and what it tells user space. */
#pragma once

#include "gctrace/reading.h"
#include "gctrace/runtime/ghc_layout.h"

enum ghc_point {
	GHC_REFILL = 1, /* Haskell code is about to return to the scheduler */
	GHC_LARGE,	/* in allocateMightFail(), with its arguments still in their registers */
	GHC_END,	/* operands: capability, live words, copied words, generation */
};

enum ghc_pause_kind {
	GHC_MINOR,
	GHC_MAJOR,
	GHC_NONMOVING_SYNC,
	GHC_COLLECTION, /* of a version whose generations cannot be told */
};

enum ghc_tag {
	GHC_TAG_CAPABILITY,
	GHC_TAG_CHUNK, /* the newest of the running thread's stack; or 0 */
	GHC_TAG_CODE,  /* of the function or thunk that has yet to push a frame; or 0 */
};

struct ghc_state {
	__u64 run;	       /* tells this program run from others */
	__u64 enter_frame;     /* stg_enter_info */
	__u64 total_allocated; /* its offset in a Capability, which differs with the version */
};
