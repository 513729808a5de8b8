/* x86-64 instructions of a file, through Capstone: what the finders of probe points share. */
#pragma once

#include <capstone/capstone.h>

#include "target/listing.h"

struct decoder {
	struct elf_file *file;
	csh handle;
	cs_insn *insn;

	/* The bytes that were last read. */
	uint64_t window_start;
	size_t window_size;
	uint8_t window[512];
};

bool decoder__open(struct decoder *decoder, struct elf_file *file);
void decoder__close(struct decoder *decoder);
/* Valid until the next call. NULL if there is no instruction. */
const cs_insn *decoder__at(struct decoder *decoder, uint64_t address);

/* Up to `limit` instructions in a row, from `start` unless that is 0. The body may not decode. */
#define for_each_instruction(insn, decoder, start, limit)                                          \
	for (size_t left_ = (start) ? (limit) : 0; left_; left_ = 0)                               \
		for (const cs_insn *insn = decoder__at(decoder, start); insn;                      \
		     (insn) = --left_ ? decoder__at(decoder, (insn)->address + (insn)->size)       \
				      : NULL)

/* For any part of a general register, as Capstone numbers it; REGISTER_COUNT for the others. */
unsigned int dwarf_register(unsigned int reg);
bool is_callee_saved(unsigned int reg);
bool is_emulated(const cs_insn *insn);
/* Whether its whole effect on the registers is known: it writes at most its first operand. */
bool is_plain(const cs_insn *insn);
/* Whether it is plain, and writes none of those registers. `insn` may be NULL. */
bool keeps_registers(const cs_insn *insn, register_set kept);
bool has_register_operands(const cs_insn *insn);
/* 0 unless the operand is memory at a fixed distance from the instruction. */
uint64_t fixed_address(const cs_insn *insn, const cs_x86_op *operand);
/* 0 unless it is a jump to a fixed place. */
uint64_t jump_target(const cs_insn *insn);

/* Whether one of the function's own jumps or calls leads to an address from `first` to `last`. */
bool is_jumped_into(const struct listing *listing, uint64_t first, uint64_t last);
/* The first instruction from `start` on that the kernel emulates, if it comes at once; or `start`.
 */
uint64_t cheapest_from(const struct listing *listing, const struct instruction *start);
