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

struct ocaml_facts {
	struct ocaml_state reader; /* with the file's addresses */
	__u64 start_flag;	   /* a word that is 0 until the runtime has started */
	bool is_known;		   /* its version, and where its domain state is */
	bool is_native;
	bool has_packed_places;
};

/* NULL for an unknown version. */
const struct ocaml_release *ocaml_release_of(const struct runtime_facts *facts);
