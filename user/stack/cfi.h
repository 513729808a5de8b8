/* Unwind rules: from .eh_frame, from .debug_frame for what that leaves out, and else from the code.
 */
#pragma once

#include "stack/rule.h"
#include "target/elf_file.h"

/*
 * For the frame whose next instruction is at the address; RULE_NONE if there is none. Returns 0, or
 * why one of the file's tables could not be used.
 */
int unwind_rule_find(struct elf_file *file, uint64_t address, bool is_return_address,
		     struct rule *rule);
