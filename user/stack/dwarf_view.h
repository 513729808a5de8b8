/*
 * A small ELF file in memory, made of chosen sections of a real one, for libdw to work on.
 *
 * Given the real file, libdw would inflate every debug section, whatever its size, and open the
 * path in .gnu_debugaltlink. A view holds just what is needed, and maps what it can.
 */
#pragma once

#include <libelf.h>

#include "stack/dwarf_cursor.h"
#include "target/elf_image.h"

struct dwarf_view {
	Elf *elf;
	char *bytes;
	uint64_t size;
};

/*
 * `names` ends with NULL, and absent sections are skipped. Returns 0, -ENOENT if it has none of
 * them, -E2BIG, -ENOTSUP (an unknown compression) or -EINVAL. In the view, a name has no ".dwo".
 * Only .debug_abbrev and .debug_info.dwo may be written to.
 */
int dwarf_view__open(struct dwarf_view *view, const struct elf_image *image,
		     const char *const *names);
/* All zeroes is a closed one. */
void dwarf_view__close(struct dwarf_view *view);
/* NULL if it has no such section. The offset is into `bytes`. */
const Elf64_Shdr *dwarf_view__header(const struct dwarf_view *view, const char *name);
/* From the offset to the section's end. It has failed if the offset lies beyond that. */
struct dwarf_cursor dwarf_view__cursor(const struct dwarf_view *view, const char *name,
				       uint64_t offset);
