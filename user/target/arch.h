/*
 * Facts about the processor that gctrace is built for, which is the only kind that it traces. Each
 * folder of arch/ defines these, and what code.h, listing.h, usdt.h, code_pattern.h and code_scan.h
 * leave to the architecture. Only one of them is built.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

struct arch {
	uint16_t elf_machine;
	uint32_t audit_arch; /* of its system calls */
	bool steps_over_nop; /* the kernel may not emulate the nop of a USDT probe */
	bool can_inject;
};

extern const struct arch arch;

/* Where the executable's thread-local block starts, from the thread pointer. */
int64_t arch_tls_start(const Elf64_Phdr *tls);
/* A saved return address, without any signature. */
uint64_t arch_code_address(uint64_t return_address);

/* One starts with an instruction that the kernel emulates, and one with one that it steps over. */
void probed_emulated(void);
void probed_stepped(void);
