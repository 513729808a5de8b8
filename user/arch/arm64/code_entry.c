/*
 * The cheapest place to probe at the start of a function, and its echo. It is never past anything
 * that moves the stack or signs the link register: the BPF programs need both.
 */
#include "arch/arm64/a64.h"
#include "target/listing.h"

static bool is_harmless(uint32_t insn, register_set wanted)
{
	if (a64_is_literal_load(insn))
		return !(REG_BIT(a64_rd(insn)) & (wanted | CALLEE_SAVED | LINK_REGISTERS));
	return a64_is_bti(insn) || a64_is_nop(insn) || a64_is_compare(insn) ||
	       a64_is_compare_immediate(insn);
}

static struct code_location location_at(uint32_t insn, uint64_t address)
{
	return (struct code_location){ address, !a64_is_simulated(insn), a64_is_barred(insn) };
}

static struct code_location find_location(struct elf_file *file, uint64_t function,
					  register_set wanted)
{
	struct code_location first = location_at(a64_at(file, function), function), best = first;
	uint64_t at = function;

	for (int skipped = 0;
	     skipped < MAX_SKIPPED && best.stepped && is_harmless(a64_at(file, at), wanted);
	     skipped++) {
		struct code_location next;

		at += A64_SIZE;
		next = location_at(a64_at(file, at), at);
		if (best.barred || !next.stepped)
			best = next;
	}
	return best.address == function || may_be_reentered(file, function, best.address) ? first
											  : best;
}

/* Follows the path that is not branched off, which compilers make the likely one. */
static uint64_t find_echo(struct elf_file *file, const struct code_location *location)
{
	uint64_t at = location->address;

	for (int passed = 0; passed <= MAX_SKIPPED && !is_in_plt(file, at); passed++) {
		uint32_t insn = a64_at(file, at);

		if (a64_is_barred(insn))
			break;
		/* What a nop costs depends on the kernel. */
		if (passed && !a64_is_nop(insn) && a64_is_simulated(insn) != location->stepped)
			return at == location->address ? 0 : at;
		if (a64_is_call(insn) || a64_is_register_branch(insn))
			break;
		at = a64_is_b(insn) ? a64_target(insn, at) : at + A64_SIZE;
	}
	return 0;
}

void code_find_entry(struct elf_file *file, uint64_t function, register_set wanted,
		     struct entry_location *entry)
{
	*entry = (struct entry_location){ .location = find_location(file, function, wanted) };
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		entry->holder[reg] = (uint8_t)reg;
	entry->echo = find_echo(file, &entry->location);
}
