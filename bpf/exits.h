/* Reading the size of a process as it ends, which takes Linux 6.16: before, its memory is gone. */
#pragma once

#include "gctrace/footprint.h"
#include "maps.h"
#include "pids.h"

#define MM_SHMEMPAGES 3

struct mm_struct___sizes {
	struct percpu_counter rss_stat[MM_SHMEMPAGES + 1];
	unsigned long total_vm;
	unsigned long stack_vm;
} __attribute__((preserve_access_index));

struct signal_struct___count {
	int nr_threads;
} __attribute__((preserve_access_index));

struct task_struct___group {
	struct signal_struct___count *signal;
} __attribute__((preserve_access_index));

/* By PID, as gctrace sees it. User space adds those that it wants, and may forget some. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_CHANNELS);
	__type(key, int);
	__type(value, struct final_footprint);
} final_footprints SEC(".maps");

SEC("tp_btf/sched_process_exit")
int on_thread_exit(const __u64 *args)
{
	struct task_struct *task = (struct task_struct *)args[0];
	struct mm_struct___sizes *mm = (void *)BPF_CORE_READ(task, mm);
	struct control *control = array_at(&controls, 0);
	struct final_footprint *footprint;
	int pid, threads;

	if (!mm || !control || !bpf_core_field_exists(mm->rss_stat[0].count))
		return 0;
	pid = visible_pid(control, task);
	footprint = bpf_map_lookup_elem(&final_footprints, &pid);
	if (!footprint)
		return 0;
	threads = BPF_CORE_READ((struct task_struct___group *)task, signal, nr_threads);
	if (threads > footprint->most_threads)
		footprint->most_threads = threads;
	footprint->anonymous = BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].count);
	footprint->shared = BPF_CORE_READ(mm, rss_stat[MM_SHMEMPAGES].count);
	footprint->main_stack = BPF_CORE_READ(mm, stack_vm);
	footprint->mapped = BPF_CORE_READ(mm, total_vm);
	return 0;
}
