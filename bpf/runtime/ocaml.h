/* OCaml's reader. */
#pragma once

#include "gctrace/runtime/ocaml.h"
#include "maps.h"

/* struct stack_info and struct stack_handler, in runtime/caml/fiber.h */
#define FIBER_SP 0
#define FIBER_HANDLER 16
#define FIBER_TRAILER 64

__noinline int ocaml_read(struct reading *reading, struct ocaml_state *state)
{
	__u64 fiber;

	if (!reading || !state || !state->domain_state)
		return 0;
	fiber = read_word(read_word(reading->thread_pointer + state->domain_state) +
			  state->current_stack);
	reading->found.stacks[0].start = read_word(fiber + FIBER_SP);
	reading->found.stacks[0].end = read_word(fiber + FIBER_HANDLER) + FIBER_TRAILER;
	return 0;
}
