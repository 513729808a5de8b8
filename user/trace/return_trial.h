/*
 * From Linux 6.11 on, a return probe makes its target run a system call of the kernel's own, and
 * until 6.12.14 and 6.13.3 a seccomp filter could kill for that. Vendors have carried both the call
 * and the fix to other versions, so gctrace tries it on a child.
 */
#pragma once

#include "trace/kernel.h"

/* Tried at the first call. A process may set a filter at any time, so the answer holds for all. */
bool return_probes_are_safe(struct kernel *kernel, struct workers *workers);
