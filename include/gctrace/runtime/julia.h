/* What Julia's reader needs to know of a process, and the layouts of Julia 1.12 that it reads. */
#pragma once

#include "gctrace/reading.h"

/* At an allocation probe point, the operands are what is named here and then the type. */
enum julia_probe_id {
	JULIA_FRESH_PAGE = 1, /* the pool */
	JULIA_NEXT_PAGE,      /* the metadata of the page whose last free slot was taken */
	JULIA_BIG_OBJECT,     /* its size */
	JULIA_BUFFER,	      /* its size */
	JULIA_MALLOC,	      /* its size; then, in place of a type, a count or nothing */
	JULIA_REALLOC,	      /* the new size; then, in place of a type, the old one */
	JULIA_STOPPING,
	JULIA_RESUMING,
};

enum julia_pause_kind {
	JULIA_COLLECTION, /* where the reader cannot tell */
	JULIA_INCREMENTAL,
	JULIA_FULL,
};

struct julia_details {
	__u64 type; /* as an object's header would have it; 0 if it is not known */
};

/* jl_gc_num_t, in src/gc-interface.h */
struct julia_gc_num {
	__s64 allocd;
	__s64 deferred_alloc;
	__s64 freed;
	__u64 unused[6];
	__u64 total_allocd;
	__u64 interval;
	__u32 pause;
	__u32 full_sweep;
	__u64 max_pause;
	__u64 max_memory;
	__u64 time_to_safepoint;
};

/* jl_gc_pagemeta_t, in src/gc-stock.h. A page begins with a pointer to it. */
struct julia_page {
	__u64 next;
	__u8 pool_n;
	__u8 has_marked;
	__u8 has_young;
	__u16 nold;
	__u16 prev_nold;
	__u16 nfree;
	__u16 osize;
	__u16 fl_begin_offset;
	__u16 fl_end_offset;
	__u16 thread_n;
	__u64 data;
};

/* jl_gc_pool_t, in src/gc-tls-stock.h */
struct julia_pool {
	__u64 freelist;
	__u64 newpages;
	__u16 osize;
};

/* In jl_tls_states_t, src/julia_threads.h */
#define JULIA_THREAD_POOLS 336
#define JULIA_THREAD_ALLOCD 3776
#define JULIA_THREAD_FREED 3824
#define JULIA_THREAD_ROOT_TASK 3936

#define JULIA_PAGE_SIZE 16384U
#define JULIA_MAX_POOLED 2024U /* GC_MAX_SZCLASS: without the header */

/* Addresses in the process. All are 0 for an unknown version. */
struct julia_state {
	__u64 gc_num;
	__u64 live_bytes;
	__u64 all_tls_states;
	__u64 tls_offset;
	struct memory_range memory_allocator; /* jl_alloc_genericmemory_unchecked() */
};
