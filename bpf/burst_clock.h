/*
 * The clockwork of a burst. To scale what a window saw, user space must know how much of its own
 * work the process did meanwhile, without the traps and without the time off the CPU.
 */
#pragma once

#include "maps.h"
#include "pids.h"

static __always_inline __u64 time_since_mark(const struct control *control,
					     const struct cpu_tally *tally, __u64 now)
{
	__u64 mark = tally->mark_ns ?: control->window_start_ns;

	return now > mark ? now - mark : 0;
}

static __always_inline void burst_cpu_switch(struct control *control, struct burst_cpu *cpu,
					     struct task_struct *next)
{
	if (control->window_pid) {
		__u64 now = bpf_ktime_get_ns();

		if (cpu->running == control->window_pid)
			cpu->tally.pending_ns += time_since_mark(control, &cpu->tally, now);
		cpu->tally.mark_ns = now;
		cpu->tally.awaits_echo = false;
	}
	cpu->running = visible_pid(control, next);
}

static __always_inline void burst_cpu_enter(const struct hit *hit, struct burst_cpu *cpu)
{
	struct cpu_tally *tally = &cpu->tally;
	__u64 gap = tally->pending_ns + time_since_mark(hit->control, tally, hit->header.time_ns);
	bool is_echo = hit->spec->action == ACTION_ECHO;
	__u64 trap_ns = hit->spec->flags & PROBE_STEPPED ? hit->control->stepped_trap_ns
							 : hit->control->trap_ns;
	bool is_long = gap > (tally->last_trap_ns ?: trap_ns) * MIN_INTERRUPT_TRAPS;

	cpu->running = hit->control->window_pid;
	if (!tally->hits) {
		tally->lead_ns = gap;
	} else if (!is_echo || !tally->awaits_echo) {
		*(is_long && gap < MAX_INTERRUPT_NS ? &tally->long_gap_ns : &tally->gap_ns) += gap;
		tally->traps += tally->last_trap_ns != 0;
		tally->gap_traps_ns += tally->last_trap_ns;
	} else if (!is_long) {
		tally->echo_ns += gap;
		tally->echoes++;
		tally->echo_traps_ns += tally->last_trap_ns;
	} else if (gap < MAX_INTERRUPT_NS) {
		tally->long_echo_ns += gap;
	}
	tally->hits++;
	tally->last_trap_ns =
		!is_echo && hit->channel->is_shared[hit->spec->index % MAX_ENTRY_POINTS] ? 0
											 : trap_ns;
	tally->awaits_echo = !is_echo;
	tally->mark_ns = hit->header.time_ns;
}

static __always_inline void burst_cpu_leave(struct burst_cpu *cpu)
{
	cpu->tally.pending_ns = 0;
	cpu->tally.mark_ns = bpf_ktime_get_ns();
}
