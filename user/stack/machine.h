/* What is known of a thread in one of its frames, part way through unwinding. */
#pragma once

#include <string.h>

#include "stack/stack.h"
#include "util/alloc.h"

#define ALL_REGISTERS (REG_BIT(REGISTER_COUNT) - 1)
#define WORD_SIZE 8

struct machine {
	const struct snapshot *snapshot;
	uint64_t registers[REGISTER_COUNT];
	register_set known;
	/* Whether REG_IP is an instruction about to run, rather than a return address. */
	bool is_interrupted;
	bool has_loose_sp; /* the true stack pointer may be higher */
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
