/*
 * What a runtime's reader is given, and what it finds. A reader is the runtime's piece of the BPF
 * programs, under bpf/runtime/: it reads what would have changed by the time user space could.
 */
#pragma once

#include "gctrace/registers.h"
#include "gctrace/types.h"

#define MAX_OPERANDS 4
#define MAX_RUNTIME_STACKS 8
/* That can be loaded at once. The first is the plain handler, which has no reader. */
#define MAX_READERS 16

/* A runtime gives its probe points IDs from 1. This one asks for its stacks, at any sample. */
#define PROBE_ID_STACKS 255
/* That of a sample with FOUND_NO_STACK. */
#define PROBE_ID_NO_STACK 254

/* A BPF object: the handler with one reader. The build makes NAME_reader of each. */
struct reader_image {
	__u64 size;
	__u8 bytes[];
};

/* Room for a reader's own structs. The core copies them, and never looks inside. */
#define OPAQUE_STRUCT(name, size)                                                                  \
	struct name {                                                                              \
		__u8 bytes[size];                                                                  \
	} __attribute__((aligned(8)))

OPAQUE_STRUCT(reader_state, 256);  /* struct NAME_state, of a channel */
OPAQUE_STRUCT(reader_kept, 72);	   /* struct NAME_kept, of a thread */
OPAQUE_STRUCT(sample_details, 32); /* struct NAME_details, of a sample */

enum found_flags {
	FOUND_NOTHING = 1 << 0,	     /* this hit is no event after all; its counters still count */
	FOUND_NONSENSE = 1 << 1,     /* a check of the layout failed */
	FOUND_WHOLE_STACK = 1 << 2,  /* `stacks` is all that is needed, without the thread's own */
	FOUND_SHORT_STACK = 1 << 11, /* the noted frames do without the far end of the thread's */
	FOUND_NO_STACK = 1 << 12,    /* other code allocated these bytes, and no hit tells which */

	/* Which of the figures below are known. */
	FOUND_KIND = 1 << 3,
	FOUND_ALLOCATED = 1 << 4,
	FOUND_COPIED = 1 << 5,
	FOUND_LIVE = 1 << 6,
	FOUND_STOP = 1 << 7,
	FOUND_COLLECTED = 1 << 8,
	FOUND_LENGTH = 1 << 9,

	/* Other threads did the pause's work, so this one's CPU time says nothing of it. */
	FOUND_DELEGATED = 1 << 15,
};

/* For a kind: what began as a pause came to nothing. */
#define NO_PAUSE (~0U)

struct memory_range {
	__u64 start;
	__u64 end;
};

/* Zeroed before each hit. */
struct found_values {
	__u32 flags;
	__u32 kind; /* of the pause that ends here, where the probe point cannot tell */

	/* At an allocation. */
	__u64 size;		       /* of the block */
	__u64 weight;		       /* the bytes that this hit stands for */
	struct sample_details details; /* for the runtime's hooks: a type, say */

	/* At any hit: the growth of the runtime's own counters, which are summed. */
	__u64 allocated;
	__u64 copied;

	/* At the end of a pause. */
	__u64 live;
	__u64 length_ns; /* by the runtime's own clock, where that is the better one */
	__u64 collected; /* objects */
	__u64 stop_ns;	 /* that it took to stop the other threads */

	/* For PROBE_ID_STACKS: the `start` of the frame notes, or 0 for none. */
	__u64 frames;

	/* To copy for a sample, innermost first. Those that do not fit are cut at their ends. */
	struct memory_range stacks[MAX_RUNTIME_STACKS];
};

struct reading {
	__u32 probe_id;
	__u32 in_burst; /* so this thread's hits before the window were not seen */
	__u64 time_ns;
	__u64 operands[MAX_OPERANDS];
	__u64 thread_pointer;
	__u64 frame; /* the stack pointer, as it was at the function's entry */
	/* A probe may sit past a function's first instructions: take arguments as operands. */
	__u64 registers[REGISTER_COUNT];
	struct reader_kept kept; /* the reader's own for this thread; zeroes at first */
	struct found_values found;
};
