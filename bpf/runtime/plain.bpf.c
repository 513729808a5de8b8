/* The handler with no reader, for native allocators and for --pause and --alloc. */
#include "handler.h"
