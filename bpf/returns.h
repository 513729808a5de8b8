/* Which call a hit at a function's exit belongs to. */
#pragma once

#include "maps.h"

#define TRAMPOLINE_ALIGNMENT 4096

/*
 * Other calls pass the same exit, and one that was left by longjmp leaves its frame to the next. So
 * the return address must agree too, unless another tracer's return probe has put the kernel's
 * trampoline in its place. A probe point in a body is the very place that the call returns to.
 */
static __always_inline bool is_exit_of(const struct hit *hit, __u64 frame, __u64 return_address)
{
	__u64 now;

	if (frame != frame_of(hit))
		return false;
	if (hit->spec->flags & PROBE_IN_BODY)
		return hit->reading->registers[REG_IP] == return_address ||
		       !(return_address % TRAMPOLINE_ALIGNMENT);
	now = return_address_at(hit->reading);
	return now == return_address || !(now % TRAMPOLINE_ALIGNMENT);
}
