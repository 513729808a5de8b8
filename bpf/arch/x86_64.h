/* arch.h on x86-64. */
#pragma once

/* Its layout is part of the x86-64 ABI, and needs no relocation. */
struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, cs, flags, sp, ss;
};

#define ARGUMENTS_IN(r) (r)->di, (r)->si, (r)->dx, (r)->cx, (r)->r8, (r)->r9

static __always_inline void copy_registers(__u64 *to, const struct pt_regs *from)
{
	to[DWARF_RAX] = from->ax;
	to[DWARF_RDX] = from->dx;
	to[DWARF_RCX] = from->cx;
	to[DWARF_RBX] = from->bx;
	to[DWARF_RSI] = from->si;
	to[DWARF_RDI] = from->di;
	to[DWARF_RBP] = from->bp;
	to[DWARF_RSP] = from->sp;
	to[DWARF_R8] = from->r8;
	to[DWARF_R9] = from->r9;
	to[DWARF_R10] = from->r10;
	to[DWARF_R11] = from->r11;
	to[DWARF_R12] = from->r12;
	to[DWARF_R13] = from->r13;
	to[DWARF_R14] = from->r14;
	to[DWARF_R15] = from->r15;
	to[DWARF_RIP] = from->ip;
}

static __always_inline __u64 thread_pointer_of(const struct task_struct *task)
{
	return task->thread.fsbase;
}

static __always_inline __u64 system_call_of(const struct pt_regs *registers)
{
	return registers->orig_ax;
}

static __always_inline __u64 digest_preserved(const __u64 *registers)
{
	return registers[DWARF_RBX] * 3 + registers[DWARF_RBP] * 0x9e3779b1 +
	       registers[DWARF_R12] * 0x7feb352d + registers[DWARF_R13] * 0x346ca68b +
	       registers[DWARF_R14] * 0x2c1b3c6d + registers[DWARF_R15] * 0x297a2d39;
}

static __always_inline __u64 return_address_at(const struct reading *reading)
{
	return read_word(reading->frame);
}

static __always_inline bool is_within_call(__u64 frame, __u64 return_address,
					   __u64 inner_frame __attribute__((unused)))
{
	return read_word(frame) == return_address;
}
