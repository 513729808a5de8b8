/* What crosses the sandbox's boundary when a file is planned. */
#pragma once

#include "runtime/plan.h"

void custom_runtimes__put(const custom_runtimes *customs, struct message *message);
/* Their texts stay in the message. */
void custom_runtimes__take(custom_runtimes *customs, struct message *message);

void file_plan__put(const file_plan *plans, const custom_runtimes *customs,
		    struct message *message);
/*
 * Trusts nothing. The worst that a plan which it accepts can do is to put probes in wrong places of
 * that one file. Returns 0, or -EFAULT and no plans.
 */
int file_plan__take(file_plan *plans, const custom_runtimes *customs, const struct elf_file *file,
		    struct message *message);
