/* What gctrace and libgctrace.so agree on, beyond the probes. */
#pragma once

#define SAMPLER_LIBRARY "libgctrace.so"
/* Mean bytes between samples, in decimal. */
#define SAMPLER_INTERVAL_VARIABLE "GCTRACE_INTERVAL"

/*
 * An exported pointer. 0 until the library's constructor has run; then the malloc that it passes
 * requests on to, or SAMPLER_BYPASSED if the program's calls go to another malloc first.
 */
#define SAMPLER_WRAPS_SYMBOL "gctrace_wraps"
#define SAMPLER_BYPASSED 1

/*
 * The library has one probe of its own, gctrace:resize(block), before it passes a sampled block to
 * realloc. otel_memory:free can only follow once that has succeeded, and by then another thread may
 * have been given the address. If it fails, resize(NULL) follows instead.
 */
