/* What a census calls the things on GHC's heap. */
#pragma once

#include "target/address_space.h"
#include "walk/walker.h"

/* All zeroes but for `space` is a new one. */
struct ghc_namer {
	const struct address_space *space;
	struct hashmap sources; /* a file's source map, or NULL if it has none */
	uint64_t dwarf_size;
};

bool ghc_namer__name(struct ghc_namer *namer, uint64_t key, struct type_name *name);
void ghc_namer__clear(struct ghc_namer *namer);
