/* The kernel side: one program for every probe, and one that follows the scheduler for bursts. */
#include "allocs.h"
#include "exits.h"
#include "faults.h"
#include "maps.h"
#include "pauses.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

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

/* Global, so that it is verified once. */
__noinline int read_operands(struct reading *reading, const struct probe_spec *spec)
{
	for (int i = 0; reading && spec && i < MAX_OPERANDS; i++) {
		const struct operand *operand = &spec->operands[i];
		__u64 reg = operand->reg;
		__u64 value = (__u64)(__s64)operand->value;

		if (operand->kind >= OPERAND_REGISTER && reg < REGISTER_COUNT)
			value += reading->registers[reg];
		if (operand->kind == OPERAND_MEMORY)
			value = read_word(value);
		reading->operands[i] = value & ~0ULL >> ((64 - operand->size * 8) & 63);
	}
	return 0;
}

static __always_inline void start_reading(struct hit *hit, const struct pt_regs *registers)
{
	struct reading *reading = hit->reading;

	if (hit->thread->exec_id != hit->channel->exec_id) {
		hit->thread->exec_id = hit->channel->exec_id;
		__builtin_memset(reading->kept, 0, sizeof(reading->kept));
	}
	__builtin_memset(&reading->found, 0, sizeof(reading->found));
	copy_registers(reading->registers, registers);
	reading->in_burst = hit->window;
	reading->time_ns = hit->header.time_ns;
	reading->thread_pointer = thread_pointer_of(hit->task);
	reading->frame = registers->sp + hit->spec->frame_size;
	read_operands(reading, hit->spec);
}

static __always_inline void consult_reader(struct hit *hit)
{
	const struct findings *found = &hit->reading->found;
	struct channel *channel = hit->channel;
	__u64 kind;

	call_reader(hit->reading, channel, hit->spec->id);
	kind = (found->flags & FOUND_KIND ? found->kind : hit->spec->index) % MAX_PAUSE_KINDS;
	add(&channel->nonsense, found->flags / FOUND_NONSENSE & 1);
	add(&channel->allocated, found->allocated);
	add(&channel->copied[kind], found->copied);
	channel->knows_allocated |= found->flags / FOUND_ALLOCATED & 1;
	channel->knows_copied[kind] |= found->flags / FOUND_COPIED & 1;
}

static __always_inline void on_collector(struct hit *hit)
{
	switch (hit->spec->action) {
	case ACTION_PAUSE_BEGIN:
	case ACTION_PAUSE_CALL:
		begin_pause(hit);
		break;
	case ACTION_PAUSE_STOPPED:
		note_stopped(hit);
		break;
	case ACTION_PAUSE_END:
	case ACTION_PAUSE_RETURN:
		end_pause(hit);
		break;
	default:
		break;
	}
}

/* The kernel had no memory for the thread's state. */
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

SEC("uprobe")
int on_probe(struct pt_regs *registers)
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
	if (!hit.thread) {
		count_lost_hit(&hit);
		return 0;
	}
	hit.reading = &hit.thread->reading;
	hit.window = hit.channel->window;
	start_reading(&hit, registers);
	if (hit.spec->id)
		consult_reader(&hit);
	if (hit.spec->action == ACTION_ALLOC || hit.spec->action == ACTION_ECHO)
		on_allocator(&hit);
	else if (hit.spec->action == ACTION_ALLOC_RETURN)
		on_return(&hit);
	else if (hit.spec->action == ACTION_FREE)
		on_free(&hit);
	else if (!(hit.reading->found.flags & FOUND_NOTHING))
		on_collector(&hit);
	return 0;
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

static __always_inline void on_new_memory(struct hit *hit, __u64 size)
{
	struct probe_spec nowhere = {};

	if (!size || !count_page(hit, size))
		return;
	hit->spec = &nowhere;
	hit->reading = &hit->thread->reading;
	hit->header.time_ns = bpf_ktime_get_ns();
	start_reading(hit, user_registers(hit));
	send_page(hit);
	hit->spec = NULL;
}

/* These two are loaded only for --faults. */
SEC("tp_btf/mm_page_alloc")
int on_page_alloc(const __u64 *args)
{
	struct hit hit = {};

	on_new_memory(&hit, note_page(&hit, args[0], args[1], args[2]));
	return 0;
}

SEC("tp_btf/rss_stat")
int on_rss_change(const __u64 *args)
{
	struct hit hit = {};

	on_new_memory(&hit, claim_page(&hit, (struct mm_struct *)args[0], (int)args[1]));
	return 0;
}
