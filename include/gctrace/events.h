/* What the BPF programs send through the rings. Times are CLOCK_MONOTONIC. */
#pragma once

#include "gctrace/probes.h"
#include "gctrace/registers.h"

#define SNAPSHOT_PAGE 4096U
#define MAX_SNAPSHOT_PAGES 64U

enum event_type {
	EVENT_PAUSE,
	EVENT_ALARM, /* a channel has used its allowance of traps */
	EVENT_ALLOC_SAMPLE,
	EVENT_PAUSE_SAMPLE,
	EVENT_FREE,
	EVENT_RESIZE, /* a block is on its way out, unless the result is 0 */
	EVENT_RESULT, /* of the thread's last request */
	EVENT_FAULT_SAMPLE,
	EVENT_WINDOW_END, /* in no ring: user space queues it behind a burst's samples */
};

struct event_header {
	__u32 type;
	__u32 channel;
	__u64 time_ns;
};

/* In a ring of their own, with the alarms, so that no flood of stacks can cost one. */
struct pause_event {
	struct event_header header; /* at its end */
	__u64 start_ns;
	__u64 inner_ns;	   /* spent in other pauses */
	__u64 interval_ns; /* not 0 if a sample with the same time and thread went before */
	__s32 tid;
	__u16 kind;
	__u16 known; /* enum found_flags, for the next four */
	__u64 copied;
	__u64 live;
	__u64 collected;
	__u64 stop_ns;
	__u64 cpu_ns; /* or UNKNOWN_CPU_TIME */
};

#define UNKNOWN_CPU_TIME (~0ULL)

struct block_event {
	struct event_header header;
	__u64 address;
	__s32 tid;
	__u32 reserved;
};

/* In an EVENT_RESULT. */
#define BLOCK_TO_COME 1
/* In an EVENT_RESULT: the call was left by a way that has no probe. */
#define BLOCK_UNSEEN 2

struct page_run {
	__u64 address;
	__u64 pages;
};

/* Pages follow it: of its struct frame_notes, the thread's stack, and the runtime's stacks. */
struct sample_event {
	struct event_header header;
	__u64 size;
	__u64 weight;
	__u64 block; /* its address, BLOCK_TO_COME, or 0 if it cannot be followed */
	__u64 interval;
	__s32 tid;
	__u32 window;
	__u32 cpu;
	__u32 probe_id;
	__u64 note_pages;
	struct sample_details details;
	struct page_run stacks[1 + MAX_RUNTIME_STACKS];
	__u64 registers[REGISTER_COUNT];
};
