/* A function's instructions, reduced to what the finders of probe points need on any processor. */
#pragma once

#include "target/code.h"

/* How many instructions to look past for a cheaper place. */
#define MAX_SKIPPED 12
#define MAX_LINE_SIZE 4096

/* What is kept of each instruction of a function. */
struct instruction {
	struct code_location location;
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

/*
 * The function that holds the address. False, with an empty listing, unless the decoding ends with
 * the function and every branch within it hits an instruction's start.
 */
bool listing__read(struct listing *listing, struct elf_file *file, uint64_t address);
/* The same, for a function whose bounds come from a runtime's own table. */
bool listing__read_range(struct listing *listing, struct elf_file *file,
			 struct address_range function);

/* The instruction that starts there, or NULL. */
const struct instruction *listing__at(const struct listing *listing, uint64_t address);
/* Whether a loop or a later branch might lead back to just after the entry, up to `last`. */
bool may_be_reentered(struct elf_file *file, uint64_t function, uint64_t last);

/* These five are the architecture's. */

/*
 * For code that no symbol or unwind table bounds, but that is known to be run from the address on:
 * where its straight line ends, after a jump, a return or a trap. 0 if that is not in sight.
 */
uint64_t end_of_line(struct elf_file *file, uint64_t address);
/* The slot of the GOT that a PLT stub, or a jump that does without one, goes through; or 0. */
uint64_t slot_of_jump(struct elf_file *file, uint64_t address);
/* For a C library that jumps straight to its memset, which has no name once it is stripped. */
bool starts_like_memset(struct elf_file *file, uint64_t function);

/* Adds the instructions of its range. False unless they fill it exactly. */
bool listing__decode(struct listing *listing, struct elf_file *file);
/* Every place in the bytes, which lie at `start`, that reads as a call of the function or a jump to
 * it. */
void find_transfers_to(uint64_t function, const uint8_t *bytes, size_t size, uint64_t start,
		       code_locations *places);

bool is_in_plt(struct elf_file *file, uint64_t address);
bool is_in_got(struct elf_file *file, uint64_t address);

static inline bool range__holds(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}
