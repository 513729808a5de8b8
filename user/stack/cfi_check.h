/*
 * libdw does as call frame instructions say: six bytes can make it clear 2 GiB for a register, and
 * each byte after that can make it keep another copy. So it gets only tables that have been
 * checked.
 */
#pragma once

#include "stack/dwarf_view.h"

/* For a view of .eh_frame, perhaps with its index, or of .debug_frame. 0, -E2BIG or -EINVAL. */
int cfi_check(const struct dwarf_view *view);
