/* The registers and the calling convention of x86-64. Include gctrace/registers.h. */
#pragma once

#define ARCH_X86_64
#define ARCH_NAME "x86-64"

enum dwarf_register {
	DWARF_RAX,
	DWARF_RDX,
	DWARF_RCX,
	DWARF_RBX,
	DWARF_RSI,
	DWARF_RDI,
	DWARF_RBP,
	DWARF_RSP,
	DWARF_R8,
	DWARF_R9,
	DWARF_R10,
	DWARF_R11,
	DWARF_R12,
	DWARF_R13,
	DWARF_R14,
	DWARF_R15,
	DWARF_RIP,
	REGISTER_COUNT,

	REG_FP = DWARF_RBP,
	REG_SP = DWARF_RSP,
	REG_IP = DWARF_RIP,
	REG_RETURN_ADDRESS = DWARF_RIP, /* its column in an unwind table */
	REG_RESULT = DWARF_RAX,
};

typedef unsigned int register_set;

#define ARGUMENT_REGISTERS DWARF_RDI, DWARF_RSI, DWARF_RDX, DWARF_RCX, DWARF_R8, DWARF_R9
#define CALLEE_SAVED                                                                               \
	(REG_BIT(DWARF_RBX) | REG_BIT(DWARF_RBP) | REG_BIT(DWARF_R12) | REG_BIT(DWARF_R13) |       \
	 REG_BIT(DWARF_R14) | REG_BIT(DWARF_R15))
/* A call leaves its return address in one of these registers, or pushes so many bytes. */
#define LINK_REGISTERS 0
#define PUSHED_BY_CALL 8
