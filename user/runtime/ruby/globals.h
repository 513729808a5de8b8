/* Ruby's private data, found by reading the exported functions that use it. */
#pragma once

#include "arch/x86_64/decoder.h"
#include "gctrace/runtime/ruby.h"

/* The bit of during_gc, in the first byte of the object space's flags. */
#define RUBY_DURING_GC_BIT 5

/* False unless the way to its flags is clear. The count may still be 0. */
bool ruby_find_objspace(struct decoder *decoder, struct ruby_objspace *objspace);
/* &ruby_global_symbols.ids, or 0. */
uint64_t ruby_find_symbol_ids(struct decoder *decoder);
