/* What a census calls the things on GHC's heap. */
#pragma once

#include "target/address_space.h"
#include "walk/walker.h"

bool ghc_name_key(const struct address_space *space, uint64_t key, struct type_name *name);
