/*
 * Stops a thread at the end of a collection, by a signal that only its tracer will notice: one that
 * is ignored by default, and that the target neither catches nor blocks.
 */
#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "arch.h"
#include "gctrace/trigger.h"
#include "upid.h"

#define SIGCHLD 17
#define SIGURG 23
#define SIGWINCH 28
#define SIG_IGN 1

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct trigger_state state;

static __always_inline bool is_spare(struct task_struct *task, __u32 signal)
{
	const struct sighand_struct *handlers = BPF_CORE_READ(task, sighand);
	const struct k_sigaction *action =
		(const void *)handlers + bpf_core_field_offset(handlers->action) +
		(__u64)(signal - 1) * bpf_core_type_size(struct k_sigaction);
	__u64 blocked = BPF_CORE_READ(task, blocked.sig[0]);

	return !(blocked >> (signal - 1) & 1) &&
	       (__u64)BPF_CORE_READ(action, sa.sa_handler) <= SIG_IGN;
}

static __always_inline __u32 spare_signal(struct task_struct *task)
{
	if (is_spare(task, SIGWINCH))
		return SIGWINCH;
	if (is_spare(task, SIGURG))
		return SIGURG;
	return is_spare(task, SIGCHLD) ? SIGCHLD : 0;
}

static __always_inline bool condition_holds(const __u64 *arguments)
{
	const struct trigger_condition *condition = &state.condition;
	__u64 index = condition->argument - 1;
	__s32 value;

	if (index < TRIGGER_ARGUMENTS)
		return (__s32)arguments[index] >= condition->at_least;
	return !condition->variable ||
	       (!bpf_probe_read_user(&value, sizeof(value), (void *)condition->variable) &&
		value >= condition->at_least);
}

SEC("uprobe")
int on_collection(struct pt_regs *registers)
{
	__u64 arguments[TRIGGER_ARGUMENTS] = { ARGUMENTS_IN(registers) };
	struct task_struct *task = (void *)bpf_get_current_task();
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));
	__u32 signal;

	if (!state.is_armed || !condition_holds(arguments))
		return 0;
	signal = spare_signal(task);
	if (!signal) {
		__sync_fetch_and_add(&state.refusals, 1);
		return 0;
	}
	if (!__sync_lock_test_and_set(&state.is_armed, 0))
		return 0;
	__builtin_memcpy(state.arguments, arguments, sizeof(arguments));
	state.time_ns = bpf_ktime_get_ns();
	state.own_tid = BPF_CORE_READ(upid, nr);
	state.signal = signal;
	if (bpf_send_signal_thread(signal)) {
		state.signal = 0;
		state.is_armed = 1;
	}
	return 0;
}
