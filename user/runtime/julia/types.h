/* Julia's types by name, with their parameters, read from the memory of a process. */
#pragma once

#include "target/process.h"
#include "util/hashmap.h"

#define ELLIPSIS "…"

struct datatype;

struct julia_types {
	const struct process *process;
	uint64_t small_typeof; /* the address of ijl_small_typeof */
	struct hashmap names;  /* by tag */
};

/*
 * `tag` is an object's header without its four low bits. Returns a name such as
 * "Dict{String, Vector{Int64}}", which lasts until the next call; or NULL if that is no type.
 * What is nested too deeply, too long or not understood is an ellipsis.
 */
const char *julia_types__name(struct julia_types *types, uint64_t tag);
/* Returns a kind such as "mutable struct", and fills in the module's path; or returns NULL. */
const char *julia_types__classify(const struct julia_types *types, const struct datatype *type,
				  char *module, size_t size);
void julia_types__clear(struct julia_types *types);
