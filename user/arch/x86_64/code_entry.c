/* The cheapest place to probe at the start of a function, and its echo. */
#include "arch/x86_64/decoder.h"
#include "target/misread.h"

#define NO_REGISTER REGISTER_COUNT

unsigned int dwarf_register(unsigned int reg)
{
	static const uint16_t parts[][5] = {
		[DWARF_RAX] = { X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
		[DWARF_RDX] = { X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
		[DWARF_RCX] = { X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
		[DWARF_RBX] = { X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
		[DWARF_RSI] = { X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
		[DWARF_RDI] = { X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
		[DWARF_RBP] = { X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
		[DWARF_RSP] = { X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	};
	static const uint16_t numbered[] = { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B };

	for (unsigned int i = 0; i < ARRAY_SIZE(numbered); i++) {
		if (reg >= numbered[i] && reg < numbered[i] + 8U)
			return DWARF_R8 + reg - numbered[i];
	}
	for (unsigned int i = 0; reg && i < ARRAY_SIZE(parts); i++) {
		for (unsigned int part = 0; part < ARRAY_SIZE(parts[i]); part++) {
			if (parts[i][part] == reg)
				return i;
		}
	}
	return NO_REGISTER;
}

bool is_callee_saved(unsigned int reg)
{
	return REG_BIT(reg) & CALLEE_SAVED;
}

/* `origin` says which register's first value each register holds. False if it loses track. */
static bool track(const cs_insn *insn, uint8_t *origin, int *frame_size)
{
	const cs_x86_op *operands = insn->detail->x86.operands;
	unsigned int to;

	if (!is_plain(insn))
		return false;
	if (insn->id == X86_INS_CMP || insn->id == X86_INS_TEST ||
	    insn->detail->x86.op_count != 2 || operands[0].type != X86_OP_REG)
		return true;
	to = dwarf_register(operands[0].reg);
	if (to == REG_SP) {
		if (insn->id != X86_INS_SUB || operands[1].type != X86_OP_IMM ||
		    operands[1].imm < 0 || operands[1].imm > UINT16_MAX)
			return false;
		*frame_size += (int)operands[1].imm;
		return true;
	}
	if (to == NO_REGISTER || is_callee_saved(to))
		return false;
	if (insn->id == X86_INS_MOV && has_register_operands(insn) && operands[0].size == 8)
		origin[to] = origin[dwarf_register(operands[1].reg)];
	else
		origin[to] = NO_REGISTER;
	return true;
}

static bool find_holders(const uint8_t *origin, register_set wanted, uint8_t *holder)
{
	for (int reg = 0; reg < REGISTER_COUNT; reg++) {
		const uint8_t *found = memchr(origin, reg, REGISTER_COUNT);

		if (!found && wanted & REG_BIT(reg))
			return false;
		holder[reg] = found ? (uint8_t)(found - origin) : NO_REGISTER;
	}
	return true;
}

static void reset_origins(uint8_t *origin)
{
	for (int reg = 0; reg <= NO_REGISTER; reg++)
		origin[reg] = (uint8_t)reg;
}

static bool find_emulated_entry(struct decoder *decoder, uint64_t function, register_set wanted,
				struct entry_location *entry)
{
	uint8_t origin[NO_REGISTER + 1];
	uint64_t at = function;

	reset_origins(origin);
	for (int skipped = 0; skipped < MAX_SKIPPED; skipped++) {
		const cs_insn *insn = decoder__at(decoder, at);

		if (insn && is_emulated(insn)) {
			entry->location.address = at;
			return find_holders(origin, wanted, entry->holder) &&
			       (at == function || !may_be_reentered(decoder->file, function, at));
		}
		if (!insn || !track(insn, origin, &entry->frame_size))
			break;
		at += insn->size;
	}
	return false;
}

/* Some kernels step over a long nop, some emulate it, and some turn it into a call. */
static bool may_echo(const cs_insn *insn)
{
	return !is_misread(insn->bytes) && (insn->id != X86_INS_NOP || insn->size == 1);
}

/* Follows the path that is not branched off, which compilers make the likely one. */
static uint64_t find_echo(struct decoder *decoder, const struct code_location *location)
{
	uint64_t at = location->address;

	for (int passed = 0; passed <= MAX_SKIPPED; passed++) {
		const cs_insn *insn = decoder__at(decoder, at);

		if (!insn || is_in_plt(decoder->file, at))
			break;
		if (passed && is_emulated(insn) != location->stepped && may_echo(insn))
			return at == location->address ? 0 : at;
		if (insn->id == X86_INS_JMP && jump_target(insn))
			at = jump_target(insn);
		else if (insn->id != X86_INS_JMP && insn->id != X86_INS_CALL &&
			 insn->id != X86_INS_RET)
			at += insn->size;
		else
			break;
	}
	return 0;
}

void code_find_entry(struct elf_file *file, uint64_t function, register_set wanted,
		     struct entry_location *entry)
{
	struct entry_location plain = { .location = { .address = function, .stepped = true } };
	struct entry_location cheap = { 0 };
	uint8_t origin[NO_REGISTER + 1];
	struct decoder decoder;

	reset_origins(origin);
	find_holders(origin, wanted, plain.holder);
	*entry = plain;
	if (!decoder__open(&decoder, file))
		return;
	if (find_emulated_entry(&decoder, function, wanted, &cheap))
		*entry = cheap;
	entry->echo = find_echo(&decoder, &entry->location);
	decoder__close(&decoder);
}
