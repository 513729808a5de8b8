/* Handing a hit from an attached program to the handler of its channel: see handler.h. */
#pragma once

#include "maps.h"
#include "pids.h"

/* By channel->reader. The kernel wants one for each program that is attached in its own way. */
#define HANDLER_TABLE(name)                                                                        \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY);                                             \
		__uint(max_entries, MAX_READERS);                                                  \
		__type(key, __u32);                                                                \
		__type(value, __u32);                                                              \
	} name SEC(".maps")

static __always_inline void describe_thread(const struct hit *hit)
{
	const struct task_struct *task = hit->task;
	struct thread *thread = hit->thread;

	/* A thread that calls exec takes over the first one's ID. */
	if (thread->exec_id != hit->channel->exec_id) {
		thread->exec_id = hit->channel->exec_id;
		thread->tid = visible_tid(hit->control, hit->task);
	}
	thread->main_stack = BPF_CORE_READ(task, mm, start_stack);
	thread->runtime_ns = task->se.sum_exec_runtime;
	thread->switches = task->nvcsw + task->nivcsw;
	thread->reading.thread_pointer = thread_pointer_of(task);
}

/*
 * Returns only if there is no handler. The program must call no function that is not inlined:
 * without a JIT, and on arm64 before Linux 6.0, it could then make no tail call.
 */
static __always_inline void dispatch(const struct hit *hit, const struct pt_regs *registers,
				     void *context, void *handlers)
{
	struct reading *reading = &hit->thread->reading;

	describe_thread(hit);
	hit->thread->header = hit->header;
	hit->thread->spec = *hit->spec;
	copy_registers(reading->registers, registers);
	reading->in_burst = hit->channel->window;
	reading->time_ns = hit->header.time_ns;
	reading->frame = registers->sp + hit->spec->frame_size;
	bpf_tail_call(context, handlers, (__u32)hit->channel->reader);
}
