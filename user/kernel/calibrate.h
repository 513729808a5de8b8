/*
 * gctrace probes itself once. That finds the kind of link that works, what a hit costs on this
 * machine, and the PID namespace that the BPF programs must number threads in.
 */
#pragma once

#include "kernel/kernel.h"

/* With `may_fall_back`, perf events are tried where the kernel's first kind of link fails. */
int calibrate(struct kernel *kernel, struct workers *workers, bool may_fall_back,
	      struct error *error);
