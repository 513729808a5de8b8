/* The entry points that native allocators have in common. */
#pragma once

#include "runtime/runtime.h"

extern const struct probe_site malloc_sites[];
/*
 * For allocators that replace the C library's. Its own reallocarray and operator new only pass the
 * request on, to whichever realloc or malloc the process uses, and it is counted there.
 */
extern const struct probe_site replacement_sites[];
