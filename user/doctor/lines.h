/* The doctor's lines. What a target chose may be in any of them. */
#pragma once

#include "util/error.h"

PRINTF_LIKE(1, 2) void found_good(const char *format, ...);
/* Tracing works, but some of it does not, or could be better. */
PRINTF_LIKE(2, 3) void found_lack(const char *cure, const char *format, ...);
/* Tracing cannot work. */
void found_obstacle(const struct error *error);
