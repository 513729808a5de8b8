/* Turns a linker's name for a function into the programmer's. */
#pragma once

#include <stddef.h>

/*
 * C++ and Rust names lose their parameters and hashes, and the pieces that a compiler made of a
 * function (f.cold, f.part.0) all become f. Any other name is copied. Cut to `size`.
 */
void demangle(const char *symbol, char *name, size_t size);
