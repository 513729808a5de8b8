/* What V8's reader needs to know of a process. */
#pragma once

#include "gctrace/reading.h"

enum v8_probe_id {
	/* Their operands are the allocator, the size, and the AllocationOrigin. */
	V8_YOUNG = 1,
	V8_OLD,
	V8_LARGE, /* its size */
	V8_STOPPING,
	V8_COLLECTING, /* the GarbageCollector */
	/* The rest end a pause. */
	V8_RESUMING,
	V8_RESUMING_FROM, /* the GarbageCollector */
	V8_MARKED,
};

enum v8_pause_kind {
	V8_COLLECTION, /* where the reader cannot tell */
	V8_MINOR,
	V8_MAJOR,
	V8_INCREMENTAL,
	V8_MARKING_START,
	V8_MARKING_FINALIZE,
};

/* The objects that lie between a function and its name. */
enum v8_class {
	V8_SHARED, /* SharedFunctionInfo: what the closures of one function have in common */
	V8_SCOPE,
	V8_SCRIPT,
	V8_DEBUG_INFO,
	V8_PLAIN_NAME, /* an internalized string of Latin-1 */
	V8_CLASSES,
};

struct v8_layout {
	__u64 maps[V8_CLASSES]; /* as they are met; they never move */
	__u16 types[V8_CLASSES];

	/* Offsets in bytes. */
	__u16 function_shared;
	__u16 shared_name; /* or its ScopeInfo, once it is compiled */
	__u16 scope_locals;
};

struct v8_state {
	__u32 is_known;		/* its version */
	__u32 allocator_offset; /* of the pointer from a policy to its allocator; or 0 */
	__u32 area_offset;	/* of the pointer from there to its LinearAllocationArea */
	__u32 gc_state_offset;	/* in the Heap, where the collector does not own up to its requests
				 */
	__u32 has_layout;
	struct v8_layout layout;
};

enum v8_noted_word {
	V8_NOTED_FP,
	V8_NOTED_SHARED,
	V8_NOTED_IDENTITY, /* tells the function from one that later takes its address */
};

#define V8_IDENTITY(script_id, start) ((__u64)(script_id) << 32 | (__u32)(start))
#define V8_START_OF(identity) ((__u32)(identity))
#define V8_NO_START 0xffffffffU
