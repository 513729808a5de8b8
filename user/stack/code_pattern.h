/* A few x86-64 instructions that are known by their bytes, with no decoder to start. */
#pragma once

#include "stack/rule.h"
#include "target/elf_file.h"

/* Whether the bytes before the address can be a call. */
bool code_follows_call(const struct elf_file *file, uint64_t address);
/* False unless the instruction is a direct, unconditional jump. */
bool code_jump_target(const struct elf_file *file, uint64_t address, uint64_t *target);
/* False unless it is rt_sigreturn, which finds the interrupted context on top of the stack. */
bool code_signal_rule(const struct elf_file *file, uint64_t address, struct rule *rule);
