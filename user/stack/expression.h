/* Evaluates the DWARF expressions that call frame information uses. */
#pragma once

#include <elfutils/libdw.h>

#include "stack/machine.h"

#define MAX_OPS 64

/* `cfa` is NULL while that is what is being worked out. There are no branches, so it ends. */
bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct machine *machine,
			 const uint64_t *cfa, uint64_t *result);
