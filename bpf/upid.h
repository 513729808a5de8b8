/* A task's ID in one of its PID namespaces. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* `pid` must come from BPF_CORE_READ(): older verifiers allow no such sum on a typed pointer. */
static __always_inline const struct upid *upid_at(const struct pid *pid, __u32 level)
{
	return (const void *)pid + bpf_core_field_offset(pid->numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}
