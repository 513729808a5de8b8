/* Notes in a profile where a process runs: its unit, container and so on. */
#pragma once

#include "profile/profile.h"
#include "target/process.h"

void locate_process(struct profile *profile, struct process_profile *entry,
		    const struct process *process);
