/* The census of GHC's heap. */
#pragma once

#include "census/walker.h"

extern const struct heap_walker ghc_walker;
