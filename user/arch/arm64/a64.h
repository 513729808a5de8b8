/*
 * The few A64 instructions that gctrace must tell apart. Each is one aligned word, so masks do the
 * work of a decoder, and know pointer authentication, which Capstone 4 does not.
 */
#pragma once

#include "target/elf_file.h"

#define A64_SIZE 4
#define A64_UNDEFINED 0 /* udf #0 */

static inline uint32_t a64_at(const struct elf_file *file, uint64_t address)
{
	uint32_t insn;

	if (address % A64_SIZE || elf_file__read(file, address, &insn, A64_SIZE) != A64_SIZE)
		return A64_UNDEFINED;
	return insn;
}

static inline unsigned int a64_field(uint32_t insn, int low, int width)
{
	return insn >> low & ((1U << width) - 1);
}

static inline int64_t a64_signed_field(uint32_t insn, int low, int width)
{
	return (int32_t)(insn << (32 - low - width)) >> (32 - width);
}

/* The register that is written, loaded or stored; the first source or base; a pair's second. */
#define a64_rd(insn) a64_field(insn, 0, 5)
#define a64_rn(insn) a64_field(insn, 5, 5)
#define a64_rt2(insn) a64_field(insn, 10, 5)

#define A64_CLASS(name, mask, value)                                                               \
	static inline bool a64_is_##name(uint32_t insn)                                            \
	{                                                                                          \
		return (insn & (mask)) == (value);                                                 \
	}

A64_CLASS(undefined, 0xffff0000, 0x00000000)
A64_CLASS(b, 0xfc000000, 0x14000000)
A64_CLASS(bl, 0xfc000000, 0x94000000)
A64_CLASS(b_cond, 0xff000010, 0x54000000)
A64_CLASS(bc_cond, 0xff000010, 0x54000010)
A64_CLASS(cbz, 0x7e000000, 0x34000000) /* or cbnz */
A64_CLASS(tbz, 0x7e000000, 0x36000000) /* or tbnz */
/* These three take in the forms that authenticate, such as retaa. */
A64_CLASS(br, 0xfefff000, 0xd61f0000)
A64_CLASS(blr, 0xfefff000, 0xd63f0000)
A64_CLASS(ret, 0xfffff000, 0xd65f0000)
A64_CLASS(register_branch, 0xfe000000, 0xd6000000)
A64_CLASS(authenticating_branch, 0xfe000800, 0xd6000800)
A64_CLASS(exception, 0xff000000, 0xd4000000)
A64_CLASS(svc, 0xffe0001f, 0xd4000001)
A64_CLASS(hint, 0xfffff01f, 0xd503201f)
A64_CLASS(nop, 0xffffffff, 0xd503201f)
A64_CLASS(bti, 0xffffff3f, 0xd503241f)
A64_CLASS(pac_hint, 0xffffff9f, 0xd503231f) /* paciaz, paciasp, pacibz and pacibsp */
A64_CLASS(msr_immediate, 0xfff8f01f, 0xd500401f)
A64_CLASS(msr, 0xfff00000, 0xd5100000)
A64_CLASS(adr, 0x9f000000, 0x10000000)
A64_CLASS(adrp, 0x9f000000, 0x90000000)
A64_CLASS(literal_load, 0x3b000000, 0x18000000)
A64_CLASS(word_load, 0xffc00000, 0xf9400000) /* ldr xa, [xb, #n] */
A64_CLASS(exclusive, 0x3f800000, 0x08000000)
A64_CLASS(exclusive_load, 0x3fc00000, 0x08400000)
A64_CLASS(memory_copy, 0x3b200c00, 0x19000400) /* or set */
A64_CLASS(compare_immediate, 0x3f80001f, 0x3100001f)
A64_CLASS(compare, 0x3f00001f, 0x2b00001f)
A64_CLASS(add_register, 0xff000000, 0x8b000000)
A64_CLASS(byte_spread, 0xffffffff, 0x4e010c20) /* dup v0.16b, w1 */
A64_CLASS(record_push, 0xffc07fff, 0xa9807bfd) /* stp x29, x30, [sp, #n]! */
A64_CLASS(record_link, 0xffffffff, 0x910003fd) /* mov x29, sp */
A64_CLASS(pair_save, 0xffc003e0, 0xa90003e0)   /* stp xa, xb, [sp, #n] */
/* The rest are of whole general registers, and take in subtraction. */
A64_CLASS(add_immediate, 0xbf800000, 0x91000000)
A64_CLASS(add_extended, 0xbfe00000, 0x8b200000)
A64_CLASS(logical_immediate, 0x9f800000, 0x92000000)

static inline bool a64_is_conditional(uint32_t insn)
{
	return a64_is_b_cond(insn) || a64_is_bc_cond(insn) || a64_is_cbz(insn) || a64_is_tbz(insn);
}

static inline bool a64_is_call(uint32_t insn)
{
	return a64_is_bl(insn) || a64_is_blr(insn);
}

/* Whether the next word is only reached from elsewhere. */
static inline bool a64_ends_line(uint32_t insn)
{
	return a64_is_b(insn) || a64_is_br(insn) || a64_is_ret(insn) || a64_is_undefined(insn) ||
	       (a64_is_exception(insn) && !a64_is_svc(insn));
}

/* Of a direct branch or call; else 0. */
static inline uint64_t a64_target(uint32_t insn, uint64_t address)
{
	if (a64_is_b(insn) || a64_is_bl(insn))
		return address + (uint64_t)a64_signed_field(insn, 0, 26) * A64_SIZE;
	if (a64_is_conditional(insn))
		return address +
		       (uint64_t)a64_signed_field(insn, 5, a64_is_tbz(insn) ? 14 : 19) * A64_SIZE;
	return 0;
}

/* These follow arm_probe_decode_insn(), in arch/arm64/kernel/probes/decode-insn.c. */

/* A nop is left out, since older kernels step over it. */
static inline bool a64_is_simulated(uint32_t insn)
{
	return a64_is_b(insn) || a64_is_bl(insn) || a64_is_adr(insn) || a64_is_adrp(insn) ||
	       (a64_is_conditional(insn) && !a64_is_bc_cond(insn)) ||
	       (a64_is_register_branch(insn) && !a64_is_authenticating_branch(insn));
}

/* Also what a kernel that is older than the instruction would step over, to the target's harm. */
static inline bool a64_is_barred(uint32_t insn)
{
	if (a64_is_hint(insn))
		return !a64_is_nop(insn) && !a64_is_bti(insn) && !a64_is_pac_hint(insn);
	return a64_is_undefined(insn) || a64_is_authenticating_branch(insn) ||
	       a64_is_bc_cond(insn) || a64_is_exception(insn) || a64_is_msr(insn) ||
	       a64_is_msr_immediate(insn) || a64_is_literal_load(insn) || a64_is_exclusive(insn) ||
	       a64_is_memory_copy(insn);
}
