/* The runtime of a process whose heap can be walked, as the process has it mapped just now. */
#pragma once

#include "runtime/plan.h"
#include "walk/walker.h"

struct subject {
	struct address_space space;
	const struct runtime *runtime;
	struct runtime_process instance;
	struct hold_point point;
	void *state; /* the walker's */
};

/* It must be closed, even after a failure. With `now`, it has no hold point. */
int subject__open(struct subject *subject, const struct process *process, struct elf_cache *files,
		  bool now, struct error *error);
void subject__close(struct subject *subject);
