/* Collectors and allocators that the user describes, with --pause and --alloc. */
#pragma once

#include "runtime/runtime.h"
#include "util/error.h"
#include "util/vec.h"

struct custom_runtime {
	struct runtime runtime;
	VEC(struct probe_point) points; /* ends with an empty one */
	VEC(char *) strings;
	_Atomic bool matched; /* some file has had one of its probe points */
};

typedef VEC(struct custom_runtime *) custom_runtimes;

/* NAME=[FILE:]BEGIN[,END] */
int custom_runtimes__add_pause(custom_runtimes *runtimes, const char *text, struct error *error);
/* NAME=[FILE:]SYMBOL,argN. Options with one name and file are entry points of one allocator. */
int custom_runtimes__add_alloc(custom_runtimes *runtimes, const char *text, struct error *error);
void custom_runtimes__free(custom_runtimes *runtimes);
