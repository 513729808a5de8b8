/* What the reader of Boehm's collector needs to know of a process, and what it tells user space. */
#pragma once

#include "gctrace/reading.h"

/* The operands of a request are its size and its kind. */
enum boehm_probe_id {
	BOEHM_END = 1,
	BOEHM_BATCH,	  /* GC_generic_malloc_many(), whose third operand is where the list goes */
	BOEHM_BATCH_DONE, /* on the way out of that */
	BOEHM_SMALL,	  /* a request that passes on what is not small */
	BOEHM_UNCOLLECTABLE,
	BOEHM_GENERIC, /* GC_generic_malloc() */
	BOEHM_LARGE,   /* a request that passes on what is small */
};

enum boehm_pause_kind {
	BOEHM_FULL,
	BOEHM_INCREMENTAL,
	BOEHM_EXTERNAL,
};

struct boehm_details {
	__u64 kind; /* enum boehm_object_kind, or one that the program has added */
};

/* Of gc_priv.h in 7.6 to 8.2, as built by default for 64 bits. */
#define BOEHM_BLOCK_SIZE 4096
#define BOEHM_GRANULE 16
#define BOEHM_MAX_SMALL_SIZE (BOEHM_BLOCK_SIZE / 2)

enum boehm_object_kind {
	BOEHM_POINTER_FREE,
	BOEHM_NORMAL,
	BOEHM_KIND_UNCOLLECTABLE,
	BOEHM_KIND_ATOMIC_UNCOLLECTABLE,
};

/* At `offset`, plus what the GOT holds at `slot` unless that is 0. All zeroes is none. */
struct boehm_global {
	__u64 slot;
	__u64 offset;
};

#define BOEHM_TOTAL_PARTS 2
#define BOEHM_INNER_CALLERS 2

struct boehm_state {
	struct boehm_global total[BOEHM_TOTAL_PARTS]; /* GC_get_total_bytes() is their sum */
	struct boehm_global size_map;		      /* granules, by the size asked for */
	struct boehm_global extra_bytes;	      /* GC_all_interior_pointers */
	struct boehm_global is_incremental;
	/* The functions that have counted a small request by the time they pass it on. */
	struct memory_range inner_callers[BOEHM_INNER_CALLERS];
	__u64 reported; /* of the total */
};
