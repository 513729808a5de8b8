/* What is known of a thread in one of its frames, part way through unwinding. */
#pragma once

#include <string.h>

#include "stack/stack.h"
#include "util/alloc.h"

#define REG_BIT(reg) (UINT32_C(1) << (reg))
#define ALL_REGISTERS (REG_BIT(REGISTER_COUNT) - 1)
#define CALLEE_SAVED                                                                               \
	(REG_BIT(DWARF_RBX) | REG_BIT(DWARF_RBP) | REG_BIT(DWARF_R12) | REG_BIT(DWARF_R13) |       \
	 REG_BIT(DWARF_R14) | REG_BIT(DWARF_R15))
#define WORD_SIZE 8

struct machine {
	const struct snapshot *snapshot;
	uint64_t registers[REGISTER_COUNT];
	uint32_t known; /* a bit for each register */
	/* Whether REG_IP is an instruction about to run, rather than a return address. */
	bool is_interrupted;
};

static inline bool machine__get(const struct machine *machine, uint64_t reg, uint64_t *value)
{
	if (reg >= REGISTER_COUNT || !(machine->known & REG_BIT(reg)))
		return false;
	*value = machine->registers[reg];
	return true;
}

static inline void machine__set(struct machine *machine, unsigned int reg, uint64_t value)
{
	machine->registers[reg] = value;
	machine->known |= REG_BIT(reg);
}

static inline bool machine__load(const struct machine *machine, uint64_t address, uint64_t *value)
{
	return snapshot__load(machine->snapshot, address, value);
}
