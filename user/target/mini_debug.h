/*
 * .gnu_debugdata, in which Fedora, RHEL and Android keep the function symbols of a stripped file:
 * a small ELF file, compressed with xz.
 */
#pragma once

#include "target/elf_image.h"

#define MAX_MINI_DEBUG_SIZE (128 << 20)

/* Returns 0, -ENOENT if `image` has none, -E2BIG or -EINVAL. */
int mini_debug_open(const struct elf_image *image, struct elf_image **mini);
