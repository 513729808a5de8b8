/*
 * xmalloc() and its kin, from libiberty. Every table in gctrace is bounded, so running out of
 * memory is not a state to recover from: they print a message and exit.
 */
#pragma once

#define HAVE_DECL_BASENAME 1
#include <libiberty/libiberty.h>
#include <stdlib.h>

#include "util/minmax.h"
