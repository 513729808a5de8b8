/* A table of an allocator's entry points, which entry_points.c calls from many threads. */
#pragma once

#include "workload.h"

#ifdef __cplusplus
extern "C" {
#endif

struct entry_point {
	const char *function; /* the name of `call` */
	void (*call)(struct site *site, size_t size);
};

#define ENTRY_POINT(function)                                                                      \
	{                                                                                          \
#function, function                                                                \
	}

/* Every size is a multiple of this, as aligned_alloc and the aligned operator new demand. */
enum {
	ALIGNMENT = 64,
};

extern const struct entry_point entry_points[];
extern const size_t entry_point_count;

#ifdef __cplusplus
}
#endif
