/* What OCaml's reader needs to know of a process. */
#pragma once

#include "gctrace/reading.h"

struct ocaml_state {
	__s64 domain_state;  /* from the thread pointer; 0 before OCaml 5 */
	__u64 current_stack; /* its offset in the domain's state */
};
