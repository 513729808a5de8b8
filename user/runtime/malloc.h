/* The entry points that native allocators have in common. */
#pragma once

#include "runtime/runtime.h"

/* operator new may ask for 1 byte in place of 0. */
#define NEW(name)                                                                                  \
	{                                                                                          \
		name, .size = ARG(0), .flags = PROBE_ROUNDS_UP                                     \
	}
#define FREE(name)                                                                                 \
	{                                                                                          \
		name, FREES, .old_block = ARG(0)                                                   \
	}

extern const struct probe_point malloc_points[];
/*
 * For allocators that replace the C library's. Its own reallocarray and operator new only pass the
 * request on, to whichever realloc or malloc the process uses, and it is counted there.
 */
extern const struct probe_point replacement_points[];
