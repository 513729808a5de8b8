/*
 * A process as the symbolizer sees it: its own descriptors, its own copy of the address space, and
 * the state of the language hooks. It shares nothing with the control loop but files. One thread at
 * a time may use it.
 */
#pragma once

#include "gctrace/events.h"
#include "stack/stack.h"

/* What a sample does not say of itself. */
struct sample_origin {
	const struct language *language; /* or NULL, and then the next four are unused */
	struct elf_file *file;
	uint64_t bias;
	const void *facts;
	uint64_t mapped_ns; /* changes when the runtime starts afresh */
	bool is_own_block;
	bool in_wrapper;
};

struct queued_sample {
	struct sample_origin origin;
	struct address_space space; /* all zeroes unless it has changed since the sample before */
	struct sample_event sample; /* its pages follow */
};

struct target_view;

/* `born_ns` is when the program started, or 0 if that was not seen. */
struct target_view *target_view__new(const struct process *process, uint64_t born_ns, uid_t *user);
void target_view__free(struct target_view *view);
/* The process's memory is another program's from now on. Any thread may call this. */
void target_view__note_exec(struct target_view *view);

/* Takes over its address space. */
struct named_stack *target_view__resolve(struct target_view *view, struct stack_resolver *resolver,
					 struct queued_sample *queued);
