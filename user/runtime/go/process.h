/* What Go's hooks keep, and the hooks for stacks. */
#pragma once

#include "gctrace/runtime/go.h"
#include "runtime/go/functions.h"
#include "runtime/runtime.h"
#include "util/hashmap.h"

/* In runtime_facts.own. */
struct go_facts {
	struct go_module module;
	struct go_layout layout;
	bool knows_version;
	bool is_plugin; /* it has the runtime's code, which works on another file's variables */
};

/* A file with Go code. It holds a reference. */
struct go_file {
	struct elf_file *file;
	struct go_module module;
};

struct go_process {
	struct go_facts facts;
	VEC(struct go_file) files; /* those that have turned up in stacks */
	struct hashmap steps;	   /* by address */
};

/* False if the file has no Go code. `code` lasts until the next call. */
bool go_process__code(struct runtime_process *process, struct elf_file *file, struct go_code *code);
bool go_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder);
