/* --dry-run: the processes that a selector finds, and what is in them. It loads no BPF program. */
#pragma once

#include "trace/session.h"

/* Returns the exit status. */
int dry_run(const struct trace_options *options);
