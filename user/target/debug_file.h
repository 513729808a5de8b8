/*
 * Finds the files into which a program's symbols and DWARF were split off: first in the target's
 * root directory, then by build ID in our own /usr/lib/debug and in debuginfod's caches. Every path
 * from the target stays within its root, and reaches nothing but a regular file that the program's
 * owner could read.
 */
#pragma once

#include "sandbox/origin.h"
#include "target/elf_image.h"

/* A program or library, as the target knows it. */
struct debug_origin {
	const struct elf_image *image;
	const struct origin *place;
};

/* By build ID or .gnu_debuglink; or NULL. */
struct elf_image *debug_file_find(const struct debug_origin *origin);
/* Whether `holder` shares some of its DWARF with other files, by .gnu_debugaltlink or .debug_sup.
 */
bool debug_file_shares(const struct elf_image *holder);
/* The file with that DWARF, or NULL. `holder` is the origin's image or its debug file. */
struct elf_image *debug_file_find_shared(const struct debug_origin *origin,
					 const struct elf_image *holder);
/* The origin's package of split DWARF, or NULL. Only its units' IDs tell if it is the right one. */
struct elf_image *debug_file_find_package(const struct debug_origin *origin);
/* The same for the .dwo file that a unit names. `directory` is that of its compilation, or NULL. */
struct elf_image *debug_file_find_split(const struct debug_origin *origin, const char *directory,
					const char *name);
