/* Where functions start and end according to .eh_frame, which survives stripping. */
#pragma once

#include "target/elf_file.h"
#include "target/elf_image.h"
#include "util/vec.h"

typedef VEC(struct address_range) address_ranges;

/* Fills an empty vector, sorted by start. */
void eh_frame_list_functions(const struct elf_image *image, address_ranges *functions);
