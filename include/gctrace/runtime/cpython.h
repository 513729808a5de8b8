/* What CPython's reader needs to know of a process. */
#pragma once

#include "gctrace/reading.h"

enum cpython_probe_id {
	CPYTHON_GC_START = 1, /* the USDT probe; its operand is the generation */
	CPYTHON_GC_DONE,      /* the USDT probe; the objects that were found unreachable */
	CPYTHON_COLLECTING,   /* the collector's entry; the thread state */
	CPYTHON_COLLECTED,    /* a return from it */
	CPYTHON_CALLED_BACK,  /* within it, after the "start" callbacks */
	CPYTHON_CALLING_BACK, /* within it, before the "stop" callbacks */
};

#define CPYTHON_GENERATIONS 3

/* The generations' numbers come first. */
enum cpython_pause_kind {
	CPYTHON_COLLECTION = CPYTHON_GENERATIONS, /* where the reader cannot tell */
};

/* struct gc_generation_stats, in Include/internal: all of it up to 3.14, and then its middle. */
struct cpython_gc_counts {
	__u64 collections;
	__u64 collected;
	__u64 uncollectable;
};

/* From 3.15 on, each generation has a ring of them, and then the index of the newest in a word. */
#define CPYTHON_RING_ENTRY_SIZE 64
#define CPYTHON_RING_ENTRY_COUNTS 16

#define CPYTHON_MAX_RESUMES 4

/* Offsets, by the fields' names in CPython's headers. Those that a version lacks are 0. */
struct cpython_layout {
	__u32 interpreters_head; /* _PyRuntimeState */

	struct { /* PyInterpreterState */
		__u32 next;
		__u32 threads_head;
		__u32 gc_stats;
		__u32 gc_collecting; /* where the collector sets it itself */
	} interpreter;

	struct { /* PyThreadState */
		__u16 next;
		__u16 interp;
		__u16 thread_id;
		__u16 cframe;
		__u16 current_frame; /* in the _PyCFrame, if there is one */
		__u16 previous_cframe;
	} thread;

	struct { /* _PyInterpreterFrame */
		__u16 previous;
		__u16 executable;
		__u16 instr_ptr;
		__u16 owner;
		__u16 is_entry;
		__u16 tlbc_index;
	} frame;

	struct { /* PyCodeObject */
		__u16 filename;
		__u16 qualname;
		__u16 linetable;
		__u16 firstlineno;
		__u16 code_adaptive;
		__u16 tlbc;
	} code;

	struct { /* PyASCIIObject */
		__u16 length;
		__u16 state;
		__u16 kind_shift; /* of that bit field, which `compact` and `ascii` follow */
		__u16 size;
		__u16 compact_size; /* of PyCompactUnicodeObject */
	} text;

	__u16 ob_type;
	__u16 bytes_size;
	__u16 bytes_value;

	/* The lengths of the rings. */
	__u8 young_stats;
	__u8 old_stats;

	/* The opcodes of RESUME in all its forms, where a collection can start there. */
	__u8 resumes[CPYTHON_MAX_RESUMES];
};

/* All 0 for an unknown version. */
struct cpython_state {
	__u64 runtime;	 /* &_PyRuntime */
	__u64 code_type; /* &PyCode_Type */
	struct cpython_layout layout;
};
