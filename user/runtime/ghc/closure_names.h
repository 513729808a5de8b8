/* What a census calls the things on GHC's heap. */
#pragma once

#include "census/walker.h"
#include "target/address_space.h"

bool ghc_name_closure(const struct address_space *space, uint64_t key, struct type_name *name);
