/*
 * The kernel cannot take a breakpoint out for a thread that is being killed, and then leaves it in
 * for good. Closing a perf event takes long enough for a kill to fall into it, so a short-lived
 * process does that, which a kill of gctrace does not reach.
 */
#pragma once

#include <stdint.h>

/* Blocks as close() would. */
void close_out_of_reach(int fd);
/* What those processes have used, which gctrace's own clocks leave out. */
uint64_t closers_cpu_ns(void);
