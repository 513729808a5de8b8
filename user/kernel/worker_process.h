/*
 * The kernel cannot take a breakpoint out for a thread that is being killed, and then leaves it in
 * for good. So the calls that may have to are made by a worker: a process of another session that
 * stands in for one of our threads, with our memory and descriptors. It ends with gctrace, but
 * never in the middle of such a call.
 */
#pragma once

#include <stdint.h>

/* Not gctrace's name, so that pkill gctrace passes a worker by. */
#define WORKER_PROCESS_NAME "uprobe-worker"

/* Returns when the job has. If no process can be had, the thread runs it itself. */
void worker_process__run(void (*job)(void *argument), void *argument);
/* Returns the result, or -errno. Outside a worker it starts one, which costs 0.2 ms. */
long worker_process__syscall(long number, long first, long second, long third);

/* The CPU clocks, with the time in workers that the kernel's own leave out. */
uint64_t worker_process__thread_cpu_ns(void);
/* Of a worker in use, this has what worker_process__thread_cpu_ns() last saw there. */
uint64_t worker_process__process_cpu_ns(void);
