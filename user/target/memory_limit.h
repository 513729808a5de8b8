/* How much memory a process's cgroup allows. */
#pragma once

#include "target/process.h"

/* The least of its cgroup's limit and of those above, in bytes; 0 if there is none to be seen. */
uint64_t process__memory_limit(const struct process *process);
