/* Unwind rules for code that has no call frame information, such as musl's. The architecture's. */
#pragma once

#include "stack/rule.h"
#include "target/elf_file.h"

struct code_scanner;

struct code_scanner *code_scanner__new(void);
void code_scanner__free(struct code_scanner *scanner);

/* `address` is the next instruction to run in the frame. Leaves RULE_NONE when in doubt. */
void code_scanner__infer(struct code_scanner *scanner, const struct elf_file *file,
			 uint64_t address, bool is_return_address, struct rule *rule);
