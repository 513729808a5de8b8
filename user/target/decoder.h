/* x86-64 instructions of a file, through Capstone: what the finders of probe sites share. */
#pragma once

#include <capstone/capstone.h>

#include "target/code.h"

/* How many instructions to look past for a cheaper place. */
#define MAX_SKIPPED 12

struct decoder {
	struct elf_file *file;
	csh handle;
	cs_insn *insn;
};

/* What is kept of each instruction of a function. */
struct instruction {
	struct code_site site;
	uint64_t target; /* of a direct jump or call; else 0 */
	enum flow {
		FLOW_ON,
		FLOW_CALL,
		FLOW_BRANCH,
		FLOW_JUMP,
		FLOW_SWITCH, /* a jump through a table, which stays in the function */
		FLOW_RETURN,
	} flow;
};

struct listing {
	struct address_range range;
	VEC(struct instruction) instructions;
};

bool decoder__open(struct decoder *decoder, struct elf_file *file);
void decoder__close(struct decoder *decoder);
/* Valid until the next call. NULL if there is no instruction. */
const cs_insn *decoder__at(struct decoder *decoder, uint64_t address);
/*
 * The function that holds the address. False, with an empty listing, unless the decoding ends with
 * the function and every branch within it hits an instruction's start.
 */
bool decoder__list(struct decoder *decoder, uint64_t address, struct listing *listing);
/* The same, for a function whose bounds come from a runtime's own table. */
bool decoder__list_range(struct decoder *decoder, struct address_range function,
			 struct listing *listing);

/* The instruction that starts there, or NULL. */
const struct instruction *listing__at(const struct listing *listing, uint64_t address);

/* For any part of a general register, as Capstone numbers it; REGISTER_COUNT for the others. */
unsigned int dwarf_register(unsigned int reg);
bool is_callee_saved(unsigned int reg);
bool is_emulated(const cs_insn *insn);
/* Whether its whole effect on the registers is known: it writes at most its first operand. */
bool is_plain(const cs_insn *insn);
bool has_register_operands(const cs_insn *insn);
/* 0 unless the operand is memory at a fixed distance from the instruction. */
uint64_t fixed_address(const cs_insn *insn, const cs_x86_op *operand);
/* 0 unless it is a jump to a fixed place. */
uint64_t jump_target(const cs_insn *insn);
bool is_in_plt(struct elf_file *file, uint64_t address);
bool is_in_got(struct elf_file *file, uint64_t address);

static inline bool range__holds(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}
