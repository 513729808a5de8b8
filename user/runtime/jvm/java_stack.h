/* Walking the Java frames in a copy of a thread's stack. */
#pragma once

#include "runtime/jvm/code_cache.h"
#include "runtime/jvm/metadata.h"
#include "stack/stack.h"

struct jvm_walker {
	struct jvm_vm *vm;
	struct jvm_metadata metadata;
	struct jvm_code_cache code;
};

/* Native frames come first, if the sample was taken in any. Returns whether it reached the root. */
bool jvm_walker__walk(struct jvm_walker *walker, const struct snapshot *snapshot,
		      struct stack_builder *builder);
