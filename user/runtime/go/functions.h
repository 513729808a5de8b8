/* What a module's tables say of each function. They are read piecemeal, and never trusted. */
#pragma once

#include "runtime/go/module.h"
#include "stack/language.h"

#define GO_MAX_NAME 512

enum go_function_flags {
	GO_IS_ROOT = 1 << 0,
	GO_SWITCHES_STACKS = 1 << 1,
};

struct go_code {
	struct elf_file *file;
	const struct go_module *module;
};

struct go_function {
	struct address_range range;
	uint8_t flags;
	uint32_t unit;
	uint32_t name;
	/* Offsets into the module's values; 0 for none. */
	uint32_t frame_sizes, files, lines, inlining;
	uint64_t inlined_calls; /* their address, or 0 */
};

bool go_code__function_at(const struct go_code *code, uint64_t address,
			  struct go_function *function);
/* In the order of their addresses, until `visit` returns false. Long names are cut. */
void go_code__for_each(const struct go_code *code,
		       bool (*visit)(void *context, const char *name, struct address_range range),
		       void *context);

bool go_code__name(const struct go_code *code, const struct go_function *function,
		   char name[GO_MAX_NAME]);
/* From the stack pointer to the return address, before that instruction; negative if unknown. */
int32_t go_code__frame_size(const struct go_code *code, const struct go_function *function,
			    uint64_t address);
/* Adds nothing for an address that is not in the tables. */
void go_code__add_frames(const struct go_code *code, uint64_t address, struct frame_sink *sink);
