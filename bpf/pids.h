/*
 * The kernel's IDs, as gctrace's own PID namespace numbers them.
 *
 * Here and elsewhere, a task's pointers are read with BPF_CORE_READ(). For each direct load of one,
 * the verifier searches all the kernel's types several times over, which takes milliseconds.
 */
#pragma once

#include "maps.h"
#include "upid.h"

/* To be called in gctrace itself. */
static __always_inline void learn_pid_namespace(struct control *control, struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	const struct upid *upid = upid_at(pid, level);

	control->pid_level = level;
	control->pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
}

/* 0 for a thread that gctrace cannot see. */
static __always_inline int visible_tid(const struct control *control, struct task_struct *task)
{
	const struct upid *upid;
	const struct pid *pid;

	if (!control->pid_level)
		return BPF_CORE_READ(task, pid);
	pid = BPF_CORE_READ(task, thread_pid);
	if (BPF_CORE_READ(pid, level) < control->pid_level)
		return 0;
	upid = upid_at(pid, control->pid_level);
	return (__u64)BPF_CORE_READ(upid, ns) == control->pid_namespace ? BPF_CORE_READ(upid, nr)
									: 0;
}

static __always_inline int visible_pid(const struct control *control, struct task_struct *task)
{
	return control->pid_level ? visible_tid(control, BPF_CORE_READ(task, group_leader))
				  : task->tgid;
}
