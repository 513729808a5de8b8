/*
 * An input as a list of damages to something that is too large to be the input itself. Each names
 * a read by its number, and changes a few of the bytes that it gets, for all later reads too.
 */
#pragma once

#include <stdbool.h>

#include "fuzz.h"

/* A file's space is its descriptor. */
#define MEMORY_SPACE UINT64_MAX
#define SAMPLE_SPACE (UINT64_MAX - 1)

/* `reads` is how many there are when nothing is damaged. */
void damage__begin(struct input input, uint64_t reads);
/* Returns how many reads there have been. */
uint64_t damage__end(void);
/* While set, reads of files are neither counted nor damaged. */
void damage__spare_files(bool are_spared);
/* For bytes that were just read. Reads of ELF files come here by themselves. */
void damage__apply(uint64_t space, uint64_t address, void *buffer, size_t size);
