/* What is known of Go's runtime in a file, and the hooks for stacks. */
#pragma once

#include "gctrace/runtime/go.h"
#include "runtime/go/functions.h"
#include "runtime/runtime.h"

struct go_facts {
	struct go_module module;
	struct go_layout layout;
	bool knows_version;
	bool can_load_plugins;
	bool is_plugin; /* it has the runtime's code, which works on another file's variables */
};

void *go_open_names(const struct language_target *target);
void go_close_names(void *context);
void go_name_from_tables(void *context, struct elf_file *file, uint64_t address,
			 struct frame_sink *sink);
bool go_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder);
