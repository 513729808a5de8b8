/* The registers and the calling convention of arm64. Include gctrace/registers.h. */
#pragma once

#define ARCH_ARM64
#define ARCH_NAME "arm64"

/* x0 to x30 have their own numbers. */
enum dwarf_register {
	REG_RESULT = 0,
	DWARF_X19 = 19,
	REG_FP = 29,
	REG_LR,
	REG_SP,
	REG_IP,
	REGISTER_COUNT,

	REG_RETURN_ADDRESS = REG_LR, /* its column in an unwind table */
};

typedef unsigned long long register_set;

#define ARGUMENT_REGISTERS 0, 1, 2, 3, 4, 5
#define CALLEE_SAVED (REG_BIT(REG_LR) - REG_BIT(DWARF_X19))
/* A call leaves its return address in one of these registers, or pushes so many bytes. */
#define LINK_REGISTERS REG_BIT(REG_LR)
#define PUSHED_BY_CALL 0
