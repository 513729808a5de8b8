/*
 * GHC's objects in memory, as byte offsets: x86-64, GHC 8.10 to 9.12, not built for profiling.
 * The structs are those of rts/include/rts/storage/ (includes/ before 9.4), unless a file is named.
 */
#pragma once

#define GHC_WORD 8
#define GHC_BLOCK_SIZE 4096
/* LARGE_OBJECT_THRESHOLD: from this size on, an object has blocks of its own. */
#define GHC_LARGE_WORDS 409

/* A pointer to a closure has a tag in its low bits. A closure starts with its info pointer. */
#define GHC_UNTAG(pointer) ((pointer) & ~7ULL)

/* StgInfoTable. It lies before the code, and an info pointer is the address of that code. */
#define GHC_INFO_DESCRIPTION (-24) /* of a constructor: a 32-bit offset from the code */
#define GHC_INFO_LAYOUT (-16)
#define GHC_INFO_TYPE (-8) /* 32 bits */
/* In a frame's layout: its words after the first. RET_BIG has an offset to that number instead. */
#define GHC_BITMAP_SIZE_MASK 0x3f

/* ClosureTypes.h */
enum ghc_closure_type {
	GHC_CONSTR = 1,
	GHC_CONSTR_NOCAF = 7,
	GHC_FUN = 8,
	GHC_FUN_0_2 = 13,
	GHC_THUNK = 15,
	GHC_THUNK_0_2 = 20,
	GHC_THUNK_SELECTOR = 22,
	GHC_BCO = 23,
	GHC_AP = 24,
	GHC_PAP = 25,
	GHC_AP_STACK = 26,
	GHC_IND = 27,
	GHC_RET_BCO = 29,
	GHC_RET_SMALL = 30,
	GHC_RET_BIG = 31,
	GHC_RET_FUN = 32,
	GHC_UPDATE_FRAME = 33,
	GHC_CATCH_FRAME = 34,
	GHC_UNDERFLOW_FRAME = 35,
	GHC_STOP_FRAME = 36,
	GHC_BLOCKING_QUEUE = 37,
	GHC_BLACKHOLE = 38,
	GHC_MVAR_CLEAN = 39,
	GHC_MVAR_DIRTY = 40,
	GHC_TVAR = 41,
	GHC_ARR_WORDS = 42,
	GHC_MUT_ARR_PTRS_CLEAN = 43,
	GHC_MUT_ARR_PTRS_DIRTY = 44,
	GHC_MUT_ARR_PTRS_FROZEN_DIRTY = 45,
	GHC_MUT_ARR_PTRS_FROZEN_CLEAN = 46,
	GHC_MUT_VAR_CLEAN = 47,
	GHC_MUT_VAR_DIRTY = 48,
	GHC_WEAK = 49,
	GHC_PRIM = 50,
	GHC_MUT_PRIM = 51,
	GHC_TSO = 52,
	GHC_STACK = 53,
	GHC_TREC_CHUNK = 54,
	GHC_ATOMICALLY_FRAME = 55,
	GHC_CATCH_RETRY_FRAME = 56,
	GHC_CATCH_STM_FRAME = 57,
	GHC_SMALL_MUT_ARR_PTRS_CLEAN = 59,
	GHC_SMALL_MUT_ARR_PTRS_DIRTY = 60,
	GHC_SMALL_MUT_ARR_PTRS_FROZEN_DIRTY = 61,
	GHC_SMALL_MUT_ARR_PTRS_FROZEN_CLEAN = 62,
	GHC_CONTINUATION = 64,
	GHC_ANN_FRAME = 65,
};

/* StgRetFun */
#define GHC_RET_FUN_SIZE 8 /* of the payload, in words; the low 32 bits */
#define GHC_RET_FUN_FUN 16
#define GHC_RET_FUN_PAYLOAD 24

/*
 * The frame of a primitive that waits to make a byte array, from MAYBE_GC in Cmm.h. Either it
 * returns into the primitive, or it ends with the primitive's address.
 */
#define GHC_WAITING_BYTES 8
#define GHC_WAITING_PRIMITIVE 16

/* StgArrBytes */
#define GHC_BYTE_ARRAY_HEADER 16
#define GHC_PINNED_ALIGNMENT 16

/* StgUnderflowFrame, the last in each chunk of a stack but the oldest */
#define GHC_UNDERFLOW_NEXT 8
#define GHC_UNDERFLOW_SIZE 16

/* StgTSO, a Haskell thread */
#define GHC_TSO_STACK 24

/* StgStack, one chunk */
#define GHC_STACK_SIZE 8 /* in words; 32 bits */
#define GHC_STACK_SP 16
#define GHC_STACK_FRAMES 24

/* bdescr */
#define GHC_BLOCK_START 0
#define GHC_BLOCK_FREE 8
#define GHC_BLOCK_LINK 16
#define GHC_BLOCK_GENERATION 32
#define GHC_BLOCK_FLAGS 46 /* 16 bits */
#define GHC_BLOCK_IS_PINNED 4

/* nursery */
#define GHC_NURSERY_BLOCK_COUNT 8

/* generation */
#define GHC_GENERATION_NUMBER 0 /* 32 bits */
#define GHC_GENERATION_TO 120

/* Capability, in rts/Capability.h, and its StgRegTable, in stg/Regs.h */
#define GHC_CAP_EAGER_BLACKHOLE 0
#define GHC_CAP_REGISTERS 24
#define GHC_CAP_CURRENT_TSO 896
#define GHC_CAP_NURSERY 904
#define GHC_CAP_CURRENT_NURSERY 912
#define GHC_CAP_CURRENT_ALLOC 920
#define GHC_CAP_HP_ALLOC 928
#define GHC_CAP_RET 936
#define GHC_CAP_NUMBER 944 /* 32 bits */

/* StgThreadReturnCode, in rts/Constants.h */
enum ghc_return_code {
	GHC_HEAP_OVERFLOW = 1,
	GHC_STACK_OVERFLOW = 2,
	GHC_THREAD_YIELDING = 3,
};

/* Where Haskell code keeps Sp and BaseReg, from stg/MachRegs.h */
#define GHC_REG_SP DWARF_RBP
#define GHC_REG_BASE DWARF_R13
