/* The function that does one collection: gc_collect_main(), or _PyGC_Collect() in early 3.14. */
#pragma once

#include "target/elf_file.h"

/* 0 if it cannot be found for certain. The file may be stripped. */
uint64_t cpython_find_collector(struct elf_file *file);

/* From 3.13 on, the collector runs gc.callbacks itself. Its own work lies between these. */
struct cpython_callbacks {
	uint64_t after_start;
	uint64_t before_stop;
};

/* False unless there is exactly one call for each phase, and both are of one function. */
bool cpython_find_callbacks(struct elf_file *file, uint64_t collector,
			    struct cpython_callbacks *callbacks);
