/*
 * The memory that user space and the BPF programs share.
 *
 * One program is attached to every probe. A probe's attach cookie names a `struct probe_spec`,
 * which says what a hit means, and a `struct channel`, which holds the switches and counters of one
 * set of probes in one process. Both live in arrays that user space maps, so steering and reading
 * them takes no system call.
 */
#pragma once

#include "gctrace/reading.h"
#include "gctrace/sampler.h"

#define MAX_CHANNELS 4096
#define MAX_PROBE_SPECS 1024
#define MAX_ENTRY_POINTS 128
#define MAX_PAUSE_KINDS 32
#define EARLY_PAUSES 8

/* A burst scales blocks of this size only once it has met enough of them. */
#define LARGE_BLOCK (128U << 10)

/* A channel's ID is its index and a generation, so that a probe being closed misses its heir. */
#define CHANNEL_INDEX(id) ((id) % MAX_CHANNELS)
#define COOKIE(channel_id, spec) ((__u64)(channel_id) << 32 | (spec))

enum operand_kind {
	OPERAND_NONE,
	OPERAND_CONSTANT,
	OPERAND_REGISTER,
	OPERAND_MEMORY, /* at the register plus the value */
};

struct operand {
	__s32 value;
	__u8 kind;
	__u8 reg;
	__u16 size;
};

enum probe_action {
	ACTION_ALLOC,
	ACTION_ECHO, /* just after an allocator's probe, to time the trap between the two */
	ACTION_ALLOC_RETURN,
	ACTION_FREE,
	ACTION_PAUSE_BEGIN,
	ACTION_PAUSE_END,
	ACTION_PAUSE_CALL,    /* a pause that lasts until this function returns */
	ACTION_PAUSE_RETURN,  /* a way out of such a function */
	ACTION_PAUSE_STOPPED, /* within a pause: all other threads have stopped */
	ACTION_OBSERVE,	      /* for the reader alone */
	ACTION_CALIBRATE,
};

enum probe_flags {
	PROBE_ROUNDS_UP = 1 << 0, /* it may ask another entry point for more than it was asked */
	PROBE_STEPPED = 1 << 1,	  /* the kernel single-steps this instruction, which costs more */
	PROBE_IN_BODY = 1 << 2,	  /* not at a function's entry: the return address is not at hand */
	PROBE_TENTATIVE = 1 << 3, /* a beginning that may come to nothing, and is then no loss */
	PROBE_WEIGHTED = 1 << 4,  /* the target has done the sampling */
	PROBE_RETURNS = 1 << 5,	  /* the entry of a function whose own exits are probed */
	PROBE_RESIZES = 1 << 6,	  /* the block's free will follow; or this again, with no block */
};

/* What the operands of an allocation probe point with no reader mean. */
enum {
	OPERAND_SIZE,
	OPERAND_COUNT,	   /* or, with PROBE_WEIGHTED, the bytes that the hit stands for */
	OPERAND_OLD_BLOCK, /* resizing one to 0 is a free */
	OPERAND_RESULT,	   /* where the new block will be stored; with PROBE_WEIGHTED, that block */
};

struct probe_spec {
	__u8 action;
	__u8 flags;
	__u8 id;	  /* for the reader; 0 if it is not to be called */
	__u8 index;	  /* of the entry point, or of the pause's kind */
	__s32 frame_size; /* how far the stack pointer has fallen since the function's entry */
	struct operand operands[MAX_OPERANDS];
};

enum gate {
	GATE_SHUT,
	GATE_OPEN,
};

struct channel {
	/* Set by user space. */
	__u32 id;
	__u32 gate;
	__u32 window;	 /* the burst that is being measured, or 0 */
	__u32 alarm_set; /* wake user space when `traps` reaches `alarm_at` */
	__u64 alarm_at;
	__u64 follows_blocks;
	__u64 code_start; /* the span of the probed functions in the process */
	__u64 code_end;
	__u64 stack_above_ns; /* pauses longer than this always get a stack */
	__u64 pauses_read;
	__u8 is_shared[MAX_ENTRY_POINTS]; /* someone else has a probe there, so it traps anyway */
	__u64 reader;			  /* the number of its handler */
	struct reader_state reader_state;
	struct sampler sampler;

	/* Counted by the kernel. */
	__u64 exec_id; /* of the program that the probes were set for, plus 1 */
	__u64 traps;   /* every hit, whatever the gate */
	__u64 stepped_traps;
	__u64 bytes;
	__u64 objects;
	__u64 impossible;
	__u64 pauses_sent;
	__u64 lost_pauses;
	__u64 doubtful_pauses; /* calls that are lost unless a pause that is still open ends */
	__u64 lost_samples;
	__u64 lost_bytes; /* what those stood for */
	__u64 lost_objects;
	__u64 lost_frees;
	__u64 entry_free_ns; /* what the traps at the entries of frees have cost */
	__u64 lost_requests; /* that are not in `bytes` and `objects` */
	__u64 nonsense;	     /* hits at which the reader's checks failed */
	__u64 allocated;     /* by the runtime's own counter */
	__u64 copied[MAX_PAUSE_KINDS];
	__s64 anon_pages; /* resident, as last seen by --faults */
	__u8 knows_anon_pages;
	__u8 knows_allocated;
	__u8 early_pauses[MAX_PAUSE_KINDS]; /* up to EARLY_PAUSES, which all get a stack */
	__u8 knows_copied[MAX_PAUSE_KINDS];
	__u32 last_entry;
	__u8 entry_seen[MAX_ENTRY_POINTS];
};

/* How long an interrupt takes: from this many traps' time up to that. */
#define MIN_INTERRUPT_TRAPS 4
#define MAX_INTERRUPT_NS 150000

/* What one CPU saw of the process during a burst. Times leave out the BPF program's own. */
struct cpu_tally {
	__u64 mark_ns;	  /* from when the time on this CPU is yet to be counted */
	__u64 pending_ns; /* on the CPU since the last hit, up to the mark */
	__u64 lead_ns;	  /* on the CPU before the first hit */
	__u64 gap_ns;	  /* between hits: one trap each, and the process's own work */
	__u64 traps;	  /* in those gaps, that the process would not have had untraced */
	__u64 echo_ns;	  /* between a hit and its echo: one trap each, and nothing else */
	__u64 echoes;
	/* What the traps in both should have cost, as calibrated; and the last hit's. */
	__u64 gap_traps_ns;
	__u64 echo_traps_ns;
	__u64 last_trap_ns;
	/* Stretches that are as long as an interrupt, kept apart from both. */
	__u64 long_gap_ns;
	__u64 long_echo_ns;
	__u64 hits;
	__u64 objects; /* below LARGE_BLOCK */
	__u64 bytes;
	__u32 awaits_echo;
};

struct burst_cpu {
	__s32 running; /* the PID on this CPU */
	struct cpu_tally tally;
} __attribute__((aligned(128)));

struct control {
	/* The one burst that is being measured, if the PID is not 0. */
	__u64 window_start_ns;
	__s32 window_pid;

	/* gctrace's own PID namespace, learnt from a probe on gctrace itself. */
	__u32 pid_level;
	__u64 pid_namespace;

	__u64 max_request; /* no larger request can succeed */
	__u64 page_size;

	/*
	 * What one hit costs a target here, on an instruction that is emulated and on one that is
	 * not.
	 */
	__u64 trap_ns;
	__u64 stepped_trap_ns;
};
