/* The functions that the injected library stands in front of. */
#pragma once

#include <stdbool.h>

#include "gctrace/injection.h"
#include "preload/dynamic.h"

#pragma GCC visibility push(hidden)

/* The object whose malloc the program uses. */
struct provider {
	const Elf64_Dyn *dynamic;
	Elf64_Addr bias;
};

/* Returns the provider's function or its detour; or NULL, and then there is no hook. */
void *add_hook(const struct provider *provider, const char *name, void *wrapper);
void add_operator_hooks(const struct provider *provider);

/* Puts the wrappers in every object's GOT, or the allocator's own functions back. */
void switch_entries(const struct injection_request *request, struct injection_state *state);

#pragma GCC visibility pop
