/* What the architecture's code looks like, as far as its bytes tell with no decoder to start. */
#pragma once

#include "stack/rule.h"
#include "target/elf_file.h"

extern const struct rule frame_pointer_rule;

/* Whether the bytes before the address can be a call. */
bool code_follows_call(const struct elf_file *file, uint64_t address);
/* False unless the instruction is a direct, unconditional jump. */
bool code_jump_target(const struct elf_file *file, uint64_t address, uint64_t *target);
/* Where the code shows that a table's rule leaves something out, or has it wrong. */
void code_mend_rule(struct elf_file *file, uint64_t return_address, struct rule *rule);
/* False unless it is rt_sigreturn, which finds the interrupted context on top of the stack. */
bool code_signal_rule(const struct elf_file *file, uint64_t address, struct rule *rule);
