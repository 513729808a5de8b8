#include "runtime/malloc.h"

const struct probe_site malloc_sites[] = {
	{ "malloc", .size = ARG(0) },
	{ "calloc", .count = ARG(0), .size = ARG(1) },
	{ "realloc", .resized = ARG(0), .size = ARG(1) },
	{ "posix_memalign", .size = ARG(2), .flags = SITE_ROUNDS_UP },
	{ "aligned_alloc", .size = ARG(1), .flags = SITE_ROUNDS_UP },
	{ "memalign", .size = ARG(1), .flags = SITE_ROUNDS_UP },
	{ "valloc", .size = ARG(0), .flags = SITE_ROUNDS_UP },
	{ "pvalloc", .size = ARG(0), .flags = SITE_ROUNDS_UP },
	{ 0 },
};

/* operator new may ask for 1 byte in place of 0. */
#define OPERATOR_NEW(name)                                                                         \
	{                                                                                          \
		name, .size = ARG(0), .flags = SITE_ROUNDS_UP                                      \
	}

const struct probe_site replacement_sites[] = {
	{ "reallocarray", .resized = ARG(0), .count = ARG(1), .size = ARG(2) },
	OPERATOR_NEW("_Znwm"),
	OPERATOR_NEW("_Znam"),
	OPERATOR_NEW("_ZnwmRKSt9nothrow_t"),
	OPERATOR_NEW("_ZnamRKSt9nothrow_t"),
	OPERATOR_NEW("_ZnwmSt11align_val_t"),
	OPERATOR_NEW("_ZnamSt11align_val_t"),
	OPERATOR_NEW("_ZnwmSt11align_val_tRKSt9nothrow_t"),
	OPERATOR_NEW("_ZnamSt11align_val_tRKSt9nothrow_t"),
	{ 0 },
};
