/*
 * Finds the files into which a program's symbols and DWARF were split off: first in the target's
 * root directory (`root_fd`, or -1), then by build ID in our own /usr/lib/debug. Every path comes
 * from the target, so none may leave its root or reach anything but a regular file that the
 * program's owner could read.
 */
#pragma once

#include "target/elf_image.h"

/*
 * By build ID or .gnu_debuglink; or NULL. `path` is the target's name for `image`. `checksummed`
 * gets how many bytes had to be read to tell.
 */
struct elf_image *debug_file_find(const struct elf_image *image, const char *path, int root_fd,
				  uint64_t *checksummed);
/* The DWARF that `image` shares with other files, by .gnu_debugaltlink; or NULL. */
struct elf_image *debug_file_find_shared(const struct elf_image *image, const char *path,
					 int root_fd);
