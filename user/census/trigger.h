/* The probes that stop a thread of a seized process at the end of a collection. */
#pragma once

#include "target/process.h"
#include "walk/walker.h"

struct trigger;

struct trigger *trigger__new(struct error *error);
void trigger__free(struct trigger *trigger);

/* It starts out disarmed. */
int trigger__attach(struct trigger *trigger, const struct process *process, struct elf_file *file,
		    const struct hold_point *point, struct error *error);
void trigger__detach(struct trigger *trigger);
void trigger__arm(struct trigger *trigger, bool is_armed);
const volatile struct trigger_state *trigger__state(const struct trigger *trigger);
