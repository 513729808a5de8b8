/* What differs between the releases of OCaml. */
#pragma once

#include "gctrace/runtime/ocaml.h"
#include "runtime/runtime.h"

struct ocaml_release {
	const char *name;
	const char *new_symbol; /* that every program exports from this release on */
	struct ocaml_layout layout;
	bool has_packed_places;
	bool has_domains_apart;
};

/* NULL for an unknown version. */
const struct ocaml_release *ocaml_release_of(const struct runtime_facts *facts);
