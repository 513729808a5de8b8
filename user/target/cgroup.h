/* The control groups of a process, in the unified hierarchy or in a version 1 controller's own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

/* Its directory for that controller, or NULL if it lies outside our view. The caller frees it. */
char *cgroup__directory(int pid, const char *controller);
/* Its path in the first of the hierarchies in which that is not the root. The caller frees it. */
char *cgroup__path(int pid, const char *const *hierarchies, size_t count);
/* Cuts off the last component. False at the top. */
bool cgroup__ascend(char *directory);
/* The number that follows `label` at the start of a line; NAN if there is none, as for "max". */
double cgroup__number(const char *directory, const char *file, const char *label);
/* The least memory limit of its group and of those above, in bytes; 0 if none can be seen. */
double cgroup__memory_limit(int pid);
