/* The collector hides its state, but exports functions of a few instructions that read it. */
#pragma once

#include "arch/x86_64/decoder.h"
#include "gctrace/runtime/boehm.h"

static inline bool boehm_is_found(struct boehm_global global)
{
	return global.slot || global.offset;
}

/* "8.2.2", from GC_get_version(). Leaves the text alone if it cannot tell. */
void boehm_read_version(struct decoder *decoder, char *version, size_t size);

/* False, and all are left as none, unless the function reads exactly `count` globals. */
bool boehm_find_globals(struct decoder *decoder, const char *accessor, struct boehm_global *globals,
			size_t count);

/* The first array of words that the function looks into, or none. */
struct boehm_global boehm_find_table(struct decoder *decoder, const char *function);
