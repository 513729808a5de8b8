/* Where functions start and end according to .eh_frame, which survives stripping. */
#pragma once

#include <elfutils/libdw.h>

#include "target/elf_file.h"
#include "target/elf_image.h"
#include "util/vec.h"

#define MAX_EH_FRAME_SIZE (32 << 20)

typedef VEC(struct address_range) address_ranges;

/* Fills an empty vector, sorted by start. */
void eh_frame_list_functions(const struct elf_image *image, address_ranges *functions);
/* In the entries that belong to this one. 0 if it is not one that any toolchain writes. */
size_t eh_frame_address_size(const Dwarf_CIE *cie, const uint8_t *section_end);
