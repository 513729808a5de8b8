/* The maps, and what every program knows about a hit. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "arch.h"
#include "gctrace/events.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

#define MAX_OPEN_PAUSES 4

struct open_pause {
	__u64 start_ns;
	__u64 inner_ns;
	__u64 frame; /* for a pause that ends with its function: see frame_of() */
	__u64 return_address;
	__u64 inner_frame; /* of the same function's call that is under way inside it, or 0 */
	__u64 doubtful;	   /* its part of the channel's doubtful_pauses */
	__u64 stop_ns;
	__u64 runtime_ns; /* the scheduler's count of the thread's CPU time */
	__u64 switches;
	__u32 channel;
	__u16 kind;
	__u16 flags;
};

/* The request that was last counted, to know it again if it is passed on. */
struct last_request {
	__u64 frame;
	__u64 return_address;
	__u64 preserved; /* a digest of the callee-saved registers */
	__u64 size;
	__u32 channel;
	__u16 entry;
	__u16 inner_entry;
	__u16 flags;
	bool awaits_return;
	bool reports_return;
	__u64 result_at;
};

/* The page that a thread was last given, until it is known to be anonymous memory. */
struct fresh_page {
	__u64 page;
	__u64 size; /* 0 if there is none */
	__u64 entry;
	__u32 channel;
};

/* What a reader remembers of a thread. It starts afresh with each program. */
struct kept_by_reader {
	__u64 exec_id;
	struct reader_kept kept;
};

struct thread {
	struct last_request request;
	/* Innermost first. An unused one has channel 0. */
	struct open_pause pauses[MAX_OPEN_PAUSES];
	struct fresh_page fresh;
	struct kept_by_reader readers[MAX_READERS];

	/* The hit, as it is handed to the handler. That then needs none of the kernel's types. */
	struct event_header header;
	struct probe_spec spec;
	__u64 exec_id;
	__u64 main_stack; /* the top of the first thread's */
	__u64 runtime_ns; /* the scheduler's count of the thread's CPU time */
	__u64 switches;
	int tid;

	/* Scratch. The BPF stack has no room, and a per-CPU buffer could be taken by preemption. */
	struct reading reading;
	struct sample_event sample;
	struct pause_event pause;
	struct last_request new_request;
};

struct hit {
	struct task_struct *task; /* NULL in a handler */
	struct thread *thread;
	struct control *control;
	struct channel *channel;
	const struct probe_spec *spec;
	struct reading *reading; /* the thread's */
	struct event_header header;
	__u32 window;
};

#define SHARED_ARRAY(name, value_type, count)                                                      \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__uint(map_flags, BPF_F_MMAPABLE);                                                 \
		__uint(max_entries, count);                                                        \
		__type(key, __u32);                                                                \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

SHARED_ARRAY(controls, struct control, 1);
SHARED_ARRAY(channels, struct channel, MAX_CHANNELS);
SHARED_ARRAY(probe_specs, struct probe_spec, MAX_PROBE_SPECS);
SHARED_ARRAY(burst_cpus, struct burst_cpu, 1); /* user space makes it one per CPU */

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

/* User space sets their sizes. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} pause_ring SEC(".maps"), sample_ring SEC(".maps");

static __always_inline void *array_at(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

static __always_inline void add(__u64 *counter, __u64 amount)
{
	__sync_fetch_and_add(counter, amount);
}

/* The stack pointer as it was at the probed function's entry. */
static __always_inline __u64 frame_of(const struct hit *hit)
{
	return hit->reading->frame;
}

static __always_inline bool ring_is_over(void *ring, __u32 eighths)
{
	return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) * 8 >
	       bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) * eighths;
}

/* User space comes by on a timer. Waking it costs the target, so that waits for a backlog. */
static __always_inline __u64 wakeup_flags(void *ring)
{
	return ring_is_over(ring, 1) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}
