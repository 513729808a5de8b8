/* From the symbols of compiled Julia methods to the names that Julia's own stack traces show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False if the symbol is not Julia's. */
bool julia_demangle(const char *symbol, char *name, size_t size);
bool julia_is_internal(const char *name);
