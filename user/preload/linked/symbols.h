/* Finds functions in the loaded objects. dlsym() allocates, and would disturb dlerror(). */
#pragma once

#include <stdbool.h>

#include "preload/dynamic.h"

#pragma GCC visibility push(hidden)

struct definition {
	void *function;	    /* the first after this library; or else before it; or NULL */
	const void *object; /* the same for all functions of one object */
	bool is_preempted;  /* an object before this library defines it */
};

struct definition find_next_definition(const char *name);
/* From now on the dynamic linker passes over this library's own. */
void withdraw_definitions(const char *const *names, int count);

#pragma GCC visibility pop
