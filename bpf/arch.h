/*
 * What the programs need of the processor. Each file of arch/ has its struct pt_regs, and these:
 *
 *	ARGUMENTS_IN()		the six that are passed in registers
 *	copy_registers()	into DWARF's order
 *	thread_pointer_of()	a task
 *	system_call_of()	its saved registers; any value that tells one call from another
 *	digest_preserved()	of the callee-saved registers
 *	return_address_at()	a function's entry
 *	is_within_call()	whether the call with that frame and return address is still going
 *on
 */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "gctrace/reading.h"

/* 0 if it cannot be read. */
static __always_inline __u64 read_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

#ifdef ARCH_X86_64
#include "arch/x86_64.h"
#else
#include "arch/arm64.h"
#endif
