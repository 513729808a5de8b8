/* Section headers for a file that has none, worked out from what the dynamic linker needs. */
#pragma once

#include "target/elf_image.h"

/* The image must have its segments, and no sections yet. */
void elf_image__derive_sections(struct elf_image *image);
