/* What works on this host or for one process, on standard output. No target is probed. */
#pragma once

#include <stdbool.h>

/* Both return whether tracing can work. `sampler_library` is its path, or NULL. */
bool examine_host(const char *sampler_library);
bool examine_process(int pid);
