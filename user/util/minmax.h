/*
 * The C library's MIN() and MAX() evaluate an argument twice, and a clock or a counter that the
 * kernel shares reads otherwise the second time. These evaluate each once.
 */
#pragma once

#include <sys/param.h>

#undef MIN
#undef MAX

#define PICK_NAMED(a, op, b, x, y)                                                                 \
	({                                                                                         \
		__typeof__(1 ? (a) : (b)) x = (a), y = (b);                                        \
		x op y ? x : y;                                                                    \
	})
#define PICK_PASTED(a, op, b, n) PICK_NAMED(a, op, b, left_##n, right_##n)
#define PICK(a, op, b, n) PICK_PASTED(a, op, b, n)

#define MIN(a, b) PICK(a, <, b, __COUNTER__)
#define MAX(a, b) PICK(a, >, b, __COUNTER__)
