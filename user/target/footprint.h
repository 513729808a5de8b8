/* How much memory of its own a process has. Files that it maps are no part of that. */
#pragma once

#include "target/process.h"

/* In bytes. */
struct footprint {
	double anonymous;  /* resident */
	double shared;	   /* resident: shared anonymous memory, and files in memory */
	double elsewhere;  /* in swap, or in reserved huge pages */
	double main_stack; /* mapped */
	double mapped;	   /* all of its address space */
	double threads;
};

/* False once it has ended. */
bool process__read_footprint(const struct process *process, struct footprint *footprint);
