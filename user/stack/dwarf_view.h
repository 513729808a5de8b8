/*
 * A small ELF file in memory, made of chosen sections of a real one, for libdw to work on.
 *
 * Given the real file, libdw would read and inflate every debug section, whatever its size, and
 * open the path in .gnu_debugaltlink. A view holds just what is needed, of a size known beforehand.
 */
#pragma once

#include <libelf.h>

#include "stack/dwarf_cursor.h"
#include "target/elf_image.h"

struct dwarf_view {
	Elf *elf;
	char *bytes;
};

struct dwarf_cost {
	uint64_t bytes;	   /* of memory */
	uint64_t inflated; /* how many of them have to be decompressed */
};

/* `names` ends with NULL. Absent sections are skipped. Adds to `cost`. */
void dwarf_view__measure(const struct elf_image *image, const char *const *names,
			 struct dwarf_cost *cost);
/*
 * Returns 0, -ENOENT if it has none of them, -E2BIG, -ENOTSUP (an unknown compression) or -EINVAL.
 * In the view, a name has no ".dwo".
 */
int dwarf_view__open(struct dwarf_view *view, const struct elf_image *image,
		     const char *const *names, uint64_t limit);
/* All zeroes is a closed one. */
void dwarf_view__close(struct dwarf_view *view);
/* NULL if it has no such section. The offset is into `bytes`. */
const Elf64_Shdr *dwarf_view__header(const struct dwarf_view *view, const char *name);
/* From the offset to the section's end. It has failed if the offset lies beyond that. */
struct dwarf_cursor dwarf_view__cursor(const struct dwarf_view *view, const char *name,
				       uint64_t offset);
