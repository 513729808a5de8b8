/* Whether a process can take the library, judged without stopping or changing it. */
#pragma once

#include "target/address_space.h"
#include "target/process.h"

/* The files belong to the address space. */
struct survey {
	const struct process *process;
	const struct address_space *space;
	struct elf_file *libc;
	struct elf_file *linker;
	struct elf_file *allocator; /* may be the C library */
	uint64_t allocator_bias;
	bool is_preloaded; /* with the sampler library, so that there is nothing to do */

	uint64_t stub; /* unused bytes at the end of a page of code */
	uint64_t iterate_objects;
	uint64_t register_atfork;
	uint64_t errno_location;
	uint64_t try_lock;
	uint64_t unlock;
	uint64_t objects_lock;
};

/* The error names the obstacle, and the method that does work. */
int survey__take(struct survey *survey, const struct process *process,
		 const struct address_space *space, struct error *error);

bool survey__is_c_library(const struct survey *survey, struct elf_file *file);

/* Fills in such an error. `can_preload`: whether LD_PRELOAD would get round the obstacle. */
PRINTF_LIKE(4, 5)
int refuse_injection(const struct process *process, bool can_preload, struct error *error,
		     const char *format, ...);
