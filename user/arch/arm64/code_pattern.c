#include "stack/code_pattern.h"

#include <signal.h>
#include <sys/ucontext.h>

#include "arch/arm64/a64.h"

#define MOV_X8_RT_SIGRETURN 0xd2801168
#define MOV_SP_X29 0x910003bf
#define POP_X29 0xf84107fd /* ldr x29, [sp], #16 */
#define PUSH_SIZE 16
#define MAX_PROLOGUE 16

/* The record may lie anywhere in its frame, and GCC puts it at the bottom. */
const struct rule frame_pointer_rule = {
	.kind = RULE_OFFSETS,
	.is_inferred = true,
	.is_loose = true,
	.cfa_register = REG_FP,
	.cfa_offset = 2 * WORD_SIZE,
	.saved = REG_BIT(REG_FP) | REG_BIT(REG_LR),
	.lost = CALLEE_SAVED,
	.slots = { [REG_FP] = -2 * WORD_SIZE, [REG_LR] = -WORD_SIZE },
};

bool code_follows_call(const struct elf_file *file, uint64_t address)
{
	return a64_is_call(a64_at(file, address - A64_SIZE));
}

bool code_jump_target(const struct elf_file *file, uint64_t address, uint64_t *target)
{
	uint32_t insn = a64_at(file, address);

	*target = a64_target(insn, address);
	return a64_is_b(insn);
}

/*
 * A stub may keep its return address in a callee-saved register. Assembly that it calls, and whose
 * table tells only of its frame record, would then hide where that has gone.
 */
static void add_unlisted_saves(struct elf_file *file, uint64_t return_address, struct rule *rule)
{
	struct address_range function;
	bool has_record = false;

	if (rule->saved != frame_pointer_rule.saved ||
	    !elf_file__function_range(file, return_address - 1, &function))
		return;
	function.end = MIN(return_address, function.start + (uint64_t)MAX_PROLOGUE * A64_SIZE);
	for (uint64_t at = function.start; at < function.end; at += A64_SIZE) {
		uint32_t insn = a64_at(file, at);
		int64_t offset = a64_signed_field(insn, 15, 7) * WORD_SIZE;
		register_set pair = REG_BIT(a64_rd(insn)) | REG_BIT(a64_rt2(insn));

		if (!has_record) {
			has_record = a64_is_record_push(insn) && offset == rule->slots[REG_FP];
		} else if (a64_is_pair_save(insn) && !(pair & (~CALLEE_SAVED | rule->saved))) {
			rule__save(rule, a64_rd(insn), rule->slots[REG_FP] + offset);
			rule__save(rule, a64_rt2(insn), rule->slots[REG_FP] + offset + WORD_SIZE);
		} else if (!a64_is_record_link(insn)) {
			break;
		}
	}
}

/*
 * Around a call on another stack, some compilers push x29 and keep their own stack pointer in it.
 * Their table tells of the second step, and not of the push.
 */
static void add_unlisted_push(const struct elf_file *file, uint64_t return_address,
			      struct rule *rule)
{
	if (rule->cfa_register != REG_FP || rule->saved & REG_BIT(REG_FP) ||
	    rule->cfa_offset > INT16_MAX - PUSH_SIZE ||
	    a64_at(file, return_address) != MOV_SP_X29 ||
	    a64_at(file, return_address + A64_SIZE) != POP_X29)
		return;
	rule->cfa_offset += PUSH_SIZE;
	rule__save(rule, REG_FP, -(int64_t)rule->cfa_offset);
}

void code_mend_rule(struct elf_file *file, uint64_t return_address, struct rule *rule)
{
	if (rule->kind != RULE_OFFSETS)
		return;
	add_unlisted_saves(file, return_address, rule);
	add_unlisted_push(file, return_address, rule);
}

bool code_signal_rule(const struct elf_file *file, uint64_t address, struct rule *rule)
{
	if (a64_at(file, address) != MOV_X8_RT_SIGRETURN ||
	    !a64_is_svc(a64_at(file, address + A64_SIZE)))
		return false;
	/* The kernel's struct rt_sigframe has the registers in DWARF's order, with sp and pc last.
	 */
	*rule = (struct rule){
		.kind = RULE_OFFSETS,
		.is_signal_frame = true,
		.cfa_register = REG_SP,
		.cfa_offset = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs),
	};
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		rule__save(rule, reg, (int64_t)reg * WORD_SIZE);
	return true;
}
