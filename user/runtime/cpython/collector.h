/* The function that does one collection: gc_collect_main(), or _PyGC_Collect() in early 3.14. */
#pragma once

#include "target/elf_file.h"

/* 0 if it cannot be found for certain. The file may be stripped. */
uint64_t cpython_find_collector(struct elf_file *file);
