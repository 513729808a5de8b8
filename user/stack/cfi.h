/* A file's call frame information: .eh_frame, and .debug_frame for what that leaves out. */
#pragma once

#include "stack/rule.h"
#include "target/elf_file.h"

/*
 * For the frame whose next instruction is at the address. False if no entry covers it. A table that
 * cannot be used leaves a note.
 */
bool cfi_find_rule(struct elf_file *file, uint64_t address, bool is_return_address,
		   struct profile *profile, struct rule *rule);
