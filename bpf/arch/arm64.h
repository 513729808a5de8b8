/* arch.h on arm64. */
#pragma once

/* How far below its frame's top a function is taken to save the link register. */
#define MAX_LINK_DEPTH 512
/* Pointer authentication signs the bits above the address space, which is at least this wide. */
#define UNSIGNED_BITS ((1ULL << 36) - 1)

/* It starts with the ABI's struct user_pt_regs, and needs no relocation. */
struct pt_regs {
	unsigned long regs[31];
	unsigned long sp, ip, pstate, orig_x0;
	int syscallno;
};

#define ARGUMENTS_IN(r)                                                                            \
	(r)->regs[0], (r)->regs[1], (r)->regs[2], (r)->regs[3], (r)->regs[4], (r)->regs[5]

static __always_inline void copy_registers(__u64 *to, const struct pt_regs *from)
{
	/* The verifier allows only constant offsets into a context. */
#pragma clang loop unroll(full)
	for (int reg = 0; reg <= REG_LR; reg++)
		to[reg] = from->regs[reg];
	to[REG_SP] = from->sp;
	to[REG_IP] = from->ip;
}

/* As of the thread's creation or its last switch: a program sets its own without the kernel. */
static __always_inline __u64 thread_pointer_of(const struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

static __always_inline __u64 system_call_of(const struct pt_regs *registers)
{
	return registers->syscallno;
}

static __always_inline __u64 digest_preserved(const __u64 *registers)
{
	__u64 digest = 0;

#pragma clang loop unroll(full)
	for (int reg = DWARF_X19; reg <= REG_FP; reg++)
		digest = digest * 0x9e3779b1 + registers[reg];
	return digest;
}

/* No probe at an entry lies past the instruction that signs it. */
static __always_inline __u64 return_address_at(const struct reading *reading)
{
	return reading->registers[REG_LR];
}

/* A function saves its return address anywhere in its frame. Global, so that it is verified once.
 */
__noinline int is_within_call(__u64 frame, __u64 return_address, __u64 inner_frame)
{
#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_LINK_DEPTH && frame > inner_frame; i++) {
		frame -= sizeof(__u64);
		if (!((read_word(frame) ^ return_address) & UNSIGNED_BITS))
			return true;
	}
	return false;
}
