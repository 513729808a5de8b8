/* OCaml's major heap, for a census. */
#pragma once

#include "walk/walker.h"

#define OCAML_CUSTOM_CACHE 64
#define MAX_DOMAINS 4096
#define DOMAIN_STATE 8 /* in dom_internal */

/* Where things are in the process. */
struct ocaml_heap {
	const struct runtime_process *process;
	unsigned int minor_version;

	/* OCaml 4 */
	uint64_t heap_start;
	uint64_t free_words;
	uint64_t small_free_lists; /* 0 in a stripped program */

	/* OCaml 5 */
	uint64_t colours;
	uint64_t domains; /* the array of those that run, after their count */
	bool domains_are_apart;
	uint64_t orphans;
	uint32_t shared_heap; /* in a domain's state */

	struct {
		uint64_t operations;
		uint64_t identifier;
	} customs[OCAML_CUSTOM_CACHE];
};

extern const struct heap_walker ocaml_walker;

void ocaml4_walk_heap(struct ocaml_heap *heap, struct heap_walk *walk);
void ocaml5_walk_heap(struct ocaml_heap *heap, struct heap_walk *walk);
