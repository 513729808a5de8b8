#include "runtime/landmarks.h"

#define MAX_LANDMARK 64

uint64_t fixed_address_of(const cs_insn *insn)
{
	const cs_x86 *x86 = &insn->detail->x86;

	for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
	     operand++) {
		if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
			return insn->address + insn->size + (uint64_t)operand->mem.disp;
		if (operand->type == X86_OP_IMM && insn->id == X86_INS_MOV)
			return (uint64_t)operand->imm;
	}
	return 0;
}

bool loads_text(struct decoder *decoder, uint64_t address, const char *text)
{
	const cs_insn *insn = decoder__at(decoder, address);
	uint64_t target = insn ? fixed_address_of(insn) : 0;
	size_t length = MIN(strlen(text), MAX_LANDMARK);
	char found[MAX_LANDMARK];

	return target && elf_file__read(decoder->file, target, found, length) == length &&
	       !memcmp(found, text, length);
}
