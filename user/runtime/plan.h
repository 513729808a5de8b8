/* Turns the runtimes' descriptions into the exact probes for one file. */
#pragma once

#include "runtime/custom.h"
#include "runtime/runtime.h"
#include "util/vec.h"

struct probe {
	uint64_t offset;    /* in the file */
	uint64_t semaphore; /* its offset, or 0 */
	uint64_t echo;	    /* the offset of an allocator probe's echo, or 0 */
	uint64_t function;  /* its address, if this is its entry; else 0 */
	bool is_direct;
	struct site_spec spec;
};

/* Probes that are set and taken off together. */
struct probe_set {
	VEC(struct probe) probes;
	struct address_range code; /* spans the functions that they are in */

	/* For --live, in one process: blocks may be returned or freed by another file's code. */
	VEC(struct foreign_probes) elsewhere;
};

struct foreign_probes {
	struct elf_file *file;
	struct probe_set set;
};

struct runtime_plan {
	const struct runtime *runtime;
	struct runtime_facts facts;
	struct probe_set pauses;
	struct probe_set allocs; /* each probe's spec.index is its place here */
	struct probe_set direct; /* the same, for the sites that are governed apart */
	/* The allocs again, with their exits and the frees; empty without frees. */
	struct probe_set live;
	/* Whether some of the allocs may end in another file, and in which functions if that is known. */
	bool escapes;
	VEC(char *) imports;
};

typedef VEC(struct runtime_plan) file_plan;

/* Worked out once, and kept with the file. */
const file_plan *plan_for_file(struct elf_file *file, const custom_runtimes *customs);
/* For a command that has no --pause or --alloc. */
const file_plan *builtin_plan_for_file(struct elf_file *file);
