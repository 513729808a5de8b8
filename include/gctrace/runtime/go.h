/* What Go's reader needs to know of a process, and what it tells user space. */
#pragma once

#include "gctrace/types.h"

/* Arguments are in Go's own order of registers: rax, rbx, rcx, rdi. */
enum go_probe_id {
	GO_STOP = 1, /* stopTheWorldWithSema(reason) */
	GO_STOPPED,  /* on the way out of that */
	GO_START,   /* startTheWorldWithSema(); the operands are the starters and its return address
		     */
	GO_STARTED, /* where that returns the time by which it had woken the other threads */
	GO_REFILL,  /* mcache.refill(spanClass) */
	GO_RELEASE, /* mcache.releaseAll() */
	GO_LARGE,   /* mcache.allocLarge(size) */
};

enum go_pause_kind {
	GO_OTHER_STOP,
	GO_SWEEP_TERMINATION,
	GO_MARK_TERMINATION,
	GO_HEAP_DUMP,
	GO_GOROUTINE_PROFILE,
	GO_STACK_DUMP,
	GO_READ_MEM_STATS,
	GO_ALL_THREADS_SYSCALL,
	GO_MAX_PROCS,
	GO_TRACE,
};

struct go_details {
	__u64 g; /* where the registers at a probe point tell it */
	__u64 span_class;
	/* Where the goroutine left off, if the thread is on its system stack; or 0. */
	__u64 sp;
	__u64 pc;
};

/* The heads of runtime.g, runtime.gobuf and runtime.m, the same in 1.18 to 1.26. */
#define GO_G_STACK_LO 0
#define GO_G_STACK_HI 8
#define GO_G_M 48
#define GO_G_SCHED_SP 56
#define GO_G_SCHED_PC 64
#define GO_M_G0 0
/* The string m.preemptoff of 1.18 to 1.20, which says why the world is stopped. */
#define GO_M_PREEMPTOFF 248

/* From mspan.allocCount, in 1.19 to 1.26. */
#define GO_SPAN_CLASS 2
#define GO_SPAN_COUNT_BEFORE_CACHE 6
#define GO_SPAN_ELEMSIZE 8

/* How far work.pauseNS and work.tEnd lie before work.pauseStart, in 1.19 to 1.21. */
#define GO_WORK_PAUSE_SUM 8
#define GO_WORK_END 16

#define GO_SPAN_CLASSES 136
#define GO_CLASS_HAS_NO_POINTERS 1
#define GO_TINY_SPAN_CLASS 5
#define GO_MAX_SMALL_SIZE 32768
#define GO_PAGE_SIZE 8192

enum go_features {
	GO_REASON_IS_TEXT = 1 << 0,   /* up to 1.20 */
	GO_REASON_IS_NUMBER = 1 << 1, /* a runtime.stwReason */
	GO_PASSES_TIMES = 1 << 2,     /* startTheWorldWithSema(now, worldStop), from 1.22 */
	GO_PASSES_STOPPED = 1 << 3,   /* worldStop.finishedStopping, from 1.23 */
};

/* The addresses that startTheWorldWithSema() returns to in the collector. */
enum go_starter {
	GO_AFTER_SWEEP_TERMINATION,
	GO_AFTER_MARK_TERMINATION,
	GO_AFTER_FALSE_END, /* there was more to mark after all */
	GO_STARTERS,
};

/* All of it is read from the runtime's code. 0 stands for what was not found. */
struct go_layout {
	__u64 total_alloc; /* gcController.totalAlloc */
	__u64 heap_marked; /* gcController.heapMarked */
	__u64 pause_start; /* work.pauseStart, up to 1.21 */
	__u64 g_slot;	   /* in a library: the word of its GOT that holds `g_offset` */
	__s32 g_offset;	   /* from the thread pointer */
	__u16 m_curg;
	__u16 cache_alloc;
	__u16 span_alloc_count;
	__u16 features;
};

struct go_state {
	__u64 run;	/* tells this program run from others */
	__u64 reported; /* of total_alloc */
	struct go_layout layout;
};
