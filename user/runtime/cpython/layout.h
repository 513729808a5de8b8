/* Where the fields that the reader needs are, in each version of CPython. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gctrace/runtime/cpython.h"

#define CPYTHON_KNOWN_VERSIONS "3.11 to 3.15"

/* The start of _PyRuntime. From 3.13 on that is _Py_DebugOffsets, which describes the build. */
struct cpython_debug_offsets {
	uint64_t words[128];
};

/* `version` is Py_Version. False if it is not known, or the offsets make no sense for it. */
bool cpython_find_layout(uint32_t version, const struct cpython_debug_offsets *offsets,
			 struct cpython_layout *layout);
