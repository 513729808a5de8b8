/*
 * Split DWARF: the program has a skeleton of each unit, with its lines and addresses, and the rest
 * is in a .dwo file or in one package of them all, a .dwp file.
 *
 * libdw would open whatever path a skeleton names, and in Debian 12 it knows no packages. So it is
 * given a split file by itself, and what a unit has by index is looked up here.
 */
#pragma once

#include <elfutils/libdw.h>

#include "stack/dwarf_view.h"
#include "target/elf_file.h"
#include "util/vec.h"

struct split_file;

/* Those of one program. All zeroes but for `file` is an empty set. */
struct split_files {
	const struct elf_file *file;
	bool has_sought_package;
	int package_error;
	struct split_file *package;
	VEC(struct split_file *) all;
};

struct split_unit {
	Dwarf_Die die;
	Dwarf_Half version;
	uint8_t offset_size;
	Dwarf_Addr base; /* of its ranges */
	struct dwarf_cursor addresses, ranges, string_offsets, strings;
};

/*
 * For a program's view, before libdw sees it. By its ID, libdw would take a skeleton of DWARF 4
 * that has children, as rustc's have, for a split unit, and find no lines for it.
 */
void split_dwarf_hide_ids(struct dwarf_view *view);
bool is_skeleton(Dwarf_Die *unit);
/* `view` is what the skeleton is in. -ENOENT if no file has the unit; or as dwarf_view__open(). */
int split_files__find(struct split_files *files, const struct dwarf_view *view, Dwarf_Die *skeleton,
		      struct split_unit *unit);
void split_files__clear(struct split_files *files);

/* As dwarf_formstring() and dwarf_ranges(), for what lies within the unit. */
const char *split_unit__string(const struct split_unit *unit, Dwarf_Attribute *attribute);
ptrdiff_t split_unit__ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t position,
			     Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);
/* Of an attribute that points into another section; 0 if there is none. */
uint64_t section_offset_of(Dwarf_Die *die, unsigned int name);
