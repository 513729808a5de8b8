/*
 * The programs that are always attached. That of the probes counts each trap, and passes the hits
 * that matter on to a handler. The others follow the scheduler for bursts, and threads' exits.
 */
#include "burst_clock.h"
#include "dispatch.h"
#include "exits.h"

HANDLER_TABLE(multi_handlers);
HANDLER_TABLE(perf_handlers);

/* Every trap costs the target, so the governor must hear at once of more than it allowed. */
static __always_inline void count_trap(struct hit *hit)
{
	struct channel *channel = hit->channel;

	add(&channel->traps, 1);
	if (hit->spec->flags & PROBE_STEPPED)
		add(&channel->stepped_traps, 1);
	if (channel->alarm_set && channel->traps >= channel->alarm_at) {
		channel->alarm_set = false;
		hit->header.type = EVENT_ALARM;
		bpf_ringbuf_output(&pause_ring, &hit->header, sizeof(hit->header),
				   BPF_RB_FORCE_WAKEUP);
	}
}

/* Probes outlast an exec until user space hears of it, and the new program's hits are not ours. */
static __always_inline bool is_probed_program(const struct hit *hit, __u64 ip)
{
	struct channel *channel = hit->channel;
	__u64 exec_id = hit->task->self_exec_id + 1;

	if (!channel->exec_id && ip >= channel->code_start && ip < channel->code_end)
		channel->exec_id = exec_id;
	return channel->exec_id == exec_id;
}

/* The kernel had no memory for the thread's state, or the channel has no handler. */
static __always_inline void count_lost_hit(const struct hit *hit)
{
	struct channel *channel = hit->channel;

	switch (hit->spec->action) {
	case ACTION_ALLOC:
		add(&channel->lost_requests, 1);
		/* It may have been a realloc. */
		add(&channel->lost_frees, channel->follows_blocks);
		break;
	case ACTION_ALLOC_RETURN:
	case ACTION_FREE:
		add(&channel->lost_frees, channel->follows_blocks);
		break;
	case ACTION_PAUSE_BEGIN:
	case ACTION_PAUSE_CALL:
		add(&channel->lost_pauses, 1);
		break;
	default:
		break;
	}
}

static __always_inline int on_probe(struct pt_regs *registers, void *handlers)
{
	__u64 now = bpf_ktime_get_ns();
	__u64 cookie = bpf_get_attach_cookie(registers);
	__u32 id = cookie >> 32;
	struct hit hit = {
		.task = bpf_get_current_task_btf(),
		.control = array_at(&controls, 0),
		.channel = array_at(&channels, CHANNEL_INDEX(id)),
		.spec = array_at(&probe_specs, (__u32)cookie),
		.header = { .channel = id, .time_ns = now },
	};

	if (!hit.control || !hit.channel || !hit.spec || !id || hit.channel->id != id)
		return 0;
	count_trap(&hit);
	if (hit.spec->action == ACTION_CALIBRATE)
		learn_pid_namespace(hit.control, hit.task);

	if (hit.channel->gate == GATE_SHUT || !is_probed_program(&hit, registers->ip))
		return 0;
	hit.thread = bpf_task_storage_get(&threads, hit.task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (hit.thread)
		dispatch(&hit, registers, registers, handlers);
	count_lost_hit(&hit);
	return 0;
}

/* A program serves one kind of link. */
SEC("uprobe")
int on_multi_probe(struct pt_regs *registers)
{
	return on_probe(registers, &multi_handlers);
}

SEC("uprobe")
int on_perf_probe(struct pt_regs *registers)
{
	return on_probe(registers, &perf_handlers);
}

/* Attached from the first burst on. */
SEC("tp_btf/sched_switch")
int on_switch(const __u64 *args)
{
	struct control *control = array_at(&controls, 0);
	struct burst_cpu *cpu = array_at(&burst_cpus, bpf_get_smp_processor_id());

	if (control && cpu)
		burst_cpu_switch(control, cpu, (struct task_struct *)args[2]);
	return 0;
}
