#include "stack/code_pattern.h"

#include <sys/ucontext.h>

const struct rule frame_pointer_rule = {
	.kind = RULE_OFFSETS,
	.is_inferred = true,
	.cfa_register = REG_FP,
	.cfa_offset = 2 * WORD_SIZE,
	.saved = REG_BIT(REG_FP) | REG_BIT(REG_IP),
	.lost = CALLEE_SAVED,
	.slots = { [REG_FP] = -2 * WORD_SIZE, [REG_IP] = -WORD_SIZE },
};

/* The length of `call *operand`, FF /2, from its ModRM byte and the one after; or 0. */
static size_t pointer_call_length(uint8_t modrm, uint8_t sib)
{
	static const uint8_t displacement[] = { 0, 1, 4, 0 };
	unsigned int mode = modrm >> 6, rm = modrm & 7;
	bool has_sib = mode != 3 && rm == 4;

	if ((modrm >> 3 & 7) != 2)
		return 0;
	if (mode == 0 && (has_sib ? sib & 7 : rm) == 5)
		return 2 + has_sib + 4;
	return 2 + has_sib + displacement[mode];
}

bool code_follows_call(const struct elf_file *file, uint64_t address)
{
	/* One spare byte, to stand for the SIB of a call that is too short to have one. */
	uint8_t code[8] = { 0 };
	const size_t end = sizeof(code) - 1;

	if (elf_file__read(file, address - end, code, end) != end)
		return false;
	for (size_t at = 0; at + 2 <= end; at++) {
		if (code[at] == 0xff && pointer_call_length(code[at + 1], code[at + 2]) == end - at)
			return true;
	}
	return code[end - 5] == 0xe8;
}

bool code_jump_target(const struct elf_file *file, uint64_t address, uint64_t *target)
{
	uint8_t code[5];
	size_t size = elf_file__read(file, address, code, sizeof(code));
	int32_t distance;

	if (size >= 2 && code[0] == 0xeb) {
		*target = address + 2 + (uint64_t)(int8_t)code[1];
		return true;
	}
	if (size < 5 || code[0] != 0xe9)
		return false;
	memcpy(&distance, code + 1, sizeof(distance));
	*target = address + 5 + (uint64_t)distance;
	return true;
}

/* No table is known to need it here. */
void code_mend_rule(struct elf_file *file, uint64_t return_address, struct rule *rule)
{
	(void)file, (void)return_address, (void)rule;
}

bool code_signal_rule(const struct elf_file *file, uint64_t address, struct rule *rule)
{
	static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	static const uint8_t context_index[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	uint8_t code[sizeof(sigreturn)];

	if (elf_file__read(file, address, code, sizeof(code)) != sizeof(code) ||
	    memcmp(code, sigreturn, sizeof(code)))
		return false;
	*rule = (struct rule){
		.kind = RULE_OFFSETS,
		.is_signal_frame = true,
		.cfa_register = REG_SP,
		.cfa_offset = offsetof(ucontext_t, uc_mcontext.gregs),
	};
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		rule__save(rule, reg, context_index[reg] * WORD_SIZE);
	return true;
}
