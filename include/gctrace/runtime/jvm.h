/* What HotSpot's reader needs to know of a process, and the few layouts that no table describes. */
#pragma once

#include "gctrace/reading.h"

enum jvm_probe_id {
	JVM_NEW_TLAB = 1, /* the class, the object's size, the thread, the TLAB's size */
	JVM_OUTSIDE_TLAB, /* the first three of those */
	JVM_SAFEPOINT_BEGIN,
	JVM_SAFEPOINT_END,
};

enum jvm_pause_kind {
	JVM_OTHER,
	JVM_THREAD_DUMP,
	JVM_HEAP_DUMP,
	JVM_HEAP_INSPECTION,
	JVM_DEOPTIMIZE,
	JVM_REDEFINE_CLASSES,
	JVM_BIASED_LOCKING,
	JVM_HOUSEKEEPING,
	JVM_FLIGHT_RECORDER,
	JVM_COLLECTION_DECLINED,

	JVM_YOUNG,
	JVM_FULL,
	JVM_REMARK,
	JVM_CLEANUP,

	JVM_MARK_START,
	JVM_MARK_END,
	JVM_RELOCATE_START,
	JVM_YOUNG_MARK_START,
	JVM_YOUNG_MARK_END,
	JVM_YOUNG_RELOCATE_START,
	JVM_OLD_MARK_START,
	JVM_OLD_MARK_END,
	JVM_OLD_RELOCATE_START,

	JVM_INIT_MARK,
	JVM_FINAL_MARK,
	JVM_INIT_UPDATE_REFS,
	JVM_FINAL_UPDATE_REFS,
	JVM_FINAL_ROOTS,
	JVM_DEGENERATED,
};

/* What is known of a VM operation: a kind of pause, and these. */
#define JVM_KIND_MASK 0x3f
#define JVM_MAY_COLLECT 0x40 /* young, full or neither: the heap's counters tell */
#define JVM_IS_SERIAL 0x80   /* the VM thread does all the work */
#define JVM_MAX_OPERATIONS 104

struct jvm_code_moment {
	__u32 epoch;	  /* changes before compiled code that is in use can be freed */
	__u32 compile_id; /* the last that was given out */
};

struct jvm_details {
	union {
		__u64 object_class;
		__u64 operation; /* of a safepoint: its type */
	};
	__u64 thread;	   /* unless 0, the registers are those of its last Java frame */
	__u64 class_epoch; /* changes before a class or method that is in use can be freed */
	struct jvm_code_moment code;
};

/* ThreadLocalAllocBuffer, in gc/shared/threadLocalAllocBuffer.hpp of 17 to 25 */
struct jvm_tlab {
	__u64 start;
	__u64 top;
	__u64 prefetch_top;
	__u64 end; /* comes early while an agent samples allocations */
	__u64 allocation_end;
};

/* JavaFrameAnchor, in runtime/javaFrameAnchor.hpp of 17 to 25 */
struct jvm_anchor {
	__u64 sp;
	__u64 pc; /* if 0, it is the word below `sp` */
	__u64 fp;
};

/* From CollectedHeap::_total_collections on, in gc/shared/collectedHeap.hpp of 17 to 25 */
struct jvm_collections {
	__u32 all;
	__u32 full;
};

/* VM_Operation::_calling_thread, in runtime/vmOperation.hpp of 17 to 25 */
#define JVM_CALLING_THREAD 8
#define JVM_COUNTER_VALUE 40 /* PerfData::_valuep, runtime/perfData.hpp, 17 to 25 */
/* Marks a class epoch that was taken without the counter of unloaded classes. */
#define JVM_COARSE_EPOCH (1ULL << 63)

enum jvm_global {
	JVM_OPERATION_TYPE,
	JVM_BEGIN_TIME,
	JVM_STOPPED_TIME,
	JVM_END_TIME,
	JVM_HEAP,
	JVM_OPERATION,
	JVM_JAVA_THREAD_VTABLE,
	JVM_COMPILE_ID,
	JVM_CODE_EPOCH,
	JVM_UNLOADED_CLASSES, /* a PerfCounter; there is none under -XX:-UsePerfData */
	JVM_UNLOADING_CHANCES,
	JVM_REDEFINITIONS,
	JVM_METASPACE_CLEANINGS,

	/* Words of gHotSpotVMStructs. The JVM fills them in as it starts, maybe after we attach. */
	JVM_OFFSET_OF_COLLECTIONS,
	JVM_OFFSET_OF_ANCHOR,
	JVM_OFFSET_OF_STACK_BASE,
	JVM_OFFSET_OF_TLAB,
	JVM_OFFSET_OF_ALLOCATED,
	JVM_GLOBAL_COUNT,
};

/* More of libjvm's variables, for stack chunks. The first hold the offsets of Java fields. */
enum jvm_chunk_global {
	JVM_CHUNK_TAIL, /* in a Continuation */
	JVM_CHUNK_PARENT,
	JVM_CHUNK_SP,
	JVM_CHUNK_SIZE,
	JVM_CHUNK_STACK,
	JVM_USES_NARROW_OOPS,
	JVM_NARROW_OOP_BASE, /* words of gHotSpotVMStructs, with the addresses of these two */
	JVM_NARROW_OOP_SHIFT,

	/* Only some versions have these. */
	JVM_CHUNK_BOTTOM,
	JVM_CHUNK_ARGUMENTS, /* the distance from the bottom to the end */
	JVM_COLOR_SHIFT,     /* 0 unless generational ZGC is in use */
	JVM_CHUNK_GLOBAL_COUNT,
};

/*
 * A sample that starts at the last Java frame has no use for r8 to r15. They list its chunks,
 * innermost first: the address of the top frame, and below that the number of words of frames.
 */
#define JVM_CHUNK_REGISTERS DWARF_R8
#define JVM_MAX_CHUNKS (MAX_RUNTIME_STACKS - 1)
#define JVM_CHUNK_LENGTH_BITS 16
#define JVM_MAX_CHUNK_WORDS ((1U << JVM_CHUNK_LENGTH_BITS) - 1)
#define JVM_NO_MORE_CHUNKS 1
#define JVM_UNKNOWN_CHUNK 0

struct jvm_state {
	__u64 bias;
	__u32 globals[JVM_GLOBAL_COUNT]; /* as libjvm numbers them; 0 if it is not known */
	__u32 chunk_globals[JVM_CHUNK_GLOBAL_COUNT];
	__u16 thread_entry;	  /* JavaThread::_cont_entry; 0 if chunks cannot be read */
	__u16 entry_continuation; /* ContinuationEntry::_cont */
	/* UseTLAB, UseSerialGC and UseParallelGC, in a JVM that can allocate in eden inline; or 0.
	 */
	__u32 uses_tlab, uses_serial, uses_parallel;
	__u32 collections; /* at the last allocation that was seen */
	__u8 operations[JVM_MAX_OPERATIONS];
};
