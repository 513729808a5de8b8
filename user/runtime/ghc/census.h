/* The census of GHC's heap. */
#pragma once

#include "walk/walker.h"

extern const struct heap_walker ghc_walker;
