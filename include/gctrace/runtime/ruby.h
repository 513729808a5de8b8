/* What Ruby's reader needs to know of a process. */
#pragma once

#include "gctrace/reading.h"

enum ruby_probe_id {
	RUBY_ENTERING = 1, /* gc_enter() */
	RUBY_LEAVING,	   /* gc_exit() */
};

enum ruby_pause_kind {
	RUBY_COLLECTION, /* where the reader cannot tell */
	RUBY_MINOR,
	RUBY_MAJOR,
	RUBY_MARK,
	RUBY_SWEEP,
};

#define RUBY_MAX_HOPS 3
#define RUBY_HEAPS 5

/* The way to rb_objspace_t, and offsets in it. */
struct ruby_objspace {
	__u64 root;
	__u32 hops[RUBY_MAX_HOPS]; /* each is added, and the word there is loaded */
	__u32 hop_count;
	__u32 flags;
	__u32 count; /* profile.count */
};

/* What differs between versions. */
struct ruby_layout {
	__u16 minor_flag; /* during_minor_gc, in the object space's flags */
	/* total_freed_objects, in the object space or in each of its heaps. */
	__u16 freed;
	__u16 freed_stride;
	__u16 freed_counters;

	__u16 thread_ec;  /* in rb_thread_t */
	__u16 frame_size; /* of rb_control_frame_t */
	__u16 insns_info; /* in rb_iseq_constant_body */

	__u16 has_narrow_slots; /* an embedded string or array has its length in a few flag bits */

	/* Of a class. It keeps its name and attached object at these offsets, or else in iv_tbl. */
	__u16 singleton_flag;
	__u16 classpath;
	__u16 attached_object;
	__u16 has_iv_table;
};

/* All 0 for an unknown version. */
struct ruby_state {
	struct ruby_objspace objspace;
	struct ruby_layout layout;
	__u64 symbol_ids; /* &ruby_global_symbols.ids, or 0 */
	__u64 ec_depth;	  /* of ruby_current_ec below a thread pointer, once the reader knows */
};
