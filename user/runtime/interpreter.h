/* What the runtimes share whose readers write frame notes. */
#pragma once

#include "stack/language.h"

/*
 * A language's walk(). The noted frames take the place of the interpreter's native ones, and those
 * of other files, such as extensions and what they call, stay where they are among them. The
 * outermost noted frame is the root.
 */
bool interpreter_walk(void *context, const struct snapshot *snapshot,
		      struct stack_builder *builder);
