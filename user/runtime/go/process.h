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
};

struct go_process {
	struct go_facts facts;
	struct go_code code;
	struct hashmap steps; /* by address */
};

bool go_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder);
