/* The probes that stop a thread of a seized process at the end of a collection. */
#pragma once

#include <linux/types.h>

#include "gctrace/trigger.h"
#include "target/code.h"
#include "target/process.h"

/* Where a runtime's heap can be walked. The sites are addresses in its file. */
struct hold_point {
	code_sites sites;
	struct trigger_condition condition;
};

struct trigger;

struct trigger *trigger__new(struct error *error);
void trigger__free(struct trigger *trigger);

/* It starts out disarmed. */
int trigger__attach(struct trigger *trigger, const struct process *process, struct elf_file *file,
		    const struct hold_point *point, struct error *error);
void trigger__detach(struct trigger *trigger);
void trigger__arm(struct trigger *trigger, bool is_armed);
const volatile struct trigger_state *trigger__state(const struct trigger *trigger);
