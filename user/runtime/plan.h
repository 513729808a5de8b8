/* Turns the runtimes' descriptions into the exact probes for one file. */
#pragma once

#include "runtime/custom.h"
#include "runtime/runtime.h"
#include "util/vec.h"

#define MAX_PAUSE_PROBES 256
#define MAX_LIVE_PROBES 1024

struct probe {
	uint64_t offset;    /* in the file */
	uint64_t semaphore; /* its offset, or 0 */
	uint64_t echo;	    /* the offset of an allocator probe's echo, or 0 */
	uint64_t function;  /* its address, if this is its entry; else 0 */
	bool is_direct;
	struct probe_spec spec;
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
	void *own_facts; /* of the runtime's `facts_size` */
	struct probe_set pauses;
	struct probe_set allocs; /* each probe's spec.index is its place here */
	struct probe_set direct; /* the same, for the probe points that are governed apart */
	/* The allocs again, with their exits and the frees; empty without frees. */
	struct probe_set live;
	/* Whether some of the allocs may end in another file, and in which functions if that is
	 * known. */
	bool escapes;
	VEC(char *) imports;
};

/* It begins as a VEC does. */
typedef struct {
	struct runtime_plan *items;
	size_t count;
	size_t capacity;
	uint64_t calls_own_names; /* a bit for each built-in runtime of whose `own_names` it has one
				   */
} file_plan;

void runtime_plan__clear(struct runtime_plan *plan);

/* Worked out once by the file's parser, and kept with the file. If that fails, so does the file. */
const file_plan *plan_for_file(struct elf_file *file, const custom_runtimes *customs);
/* For a command that has no --pause or --alloc. */
const file_plan *builtin_plan_for_file(struct elf_file *file);
/* Of an allocator with malloc and free, if the file has been planned and holds one; or NULL. */
const struct runtime_plan *allocator_plan_of(const struct elf_file *file);

/* Whether the file has been planned, and seems to use one of the runtime's `own_names`. */
bool calls_own_names(const struct elf_file *file, const struct runtime *runtime);

/* Whether it is at the entry of a function that frees or resizes a block. */
bool probe__ends_block(const struct probe *probe);
/* Whether the allocator's calls of its own functions would be counted again by the sampler library.
 */
bool plan__reenters_wrapper(const struct runtime_plan *plan);

/*
 * In binding.c. Each returns the plan for one process, or NULL if the file's own will do. Every
 * file of the process must have been planned.
 */

/* So that a request counts once, though the process's malloc passes it on to another file's. */
struct runtime_plan *plan__fit(const struct runtime_plan *plan,
			       const struct runtime_process *process, bool wants_sampler);
/* So that --live sees the frees that go round an injected sampler, as through a copied pointer. */
struct runtime_plan *plan__fit_sampler(const struct runtime_plan *plan,
				       const struct runtime_process *sampler,
				       const struct runtime_process *allocator);
void fitted_plan__free(struct runtime_plan *plan);
