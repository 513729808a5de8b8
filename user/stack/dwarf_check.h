/*
 * What libdw keeps of DWARF can be the square of its size: it parses a table of abbreviations anew
 * for each unit that names it, and joins a directory to each file's name. These look first.
 */
#pragma once

#include <elfutils/libdw.h>

#include "stack/dwarf_view.h"

/* What libdw keeps of a unit. */
#define DWARF_BYTES_PER_UNIT 512

/* 0, -EINVAL, or -E2BIG if all units have more than `most`. A unit itself counts as many. */
int dwarf_check_abbreviations(const struct dwarf_view *view, Dwarf *dwarf, uint64_t most);

/* libdw's handle on a view, and that check by the room for DWARF. The caller ends it in any case.
 */
int dwarf_open_checked(const struct dwarf_view *view, uint64_t room, Dwarf **dwarf);

struct line_table_size {
	uint64_t bytes; /* in the file */
	uint64_t paths; /* the most that those of its files can take in memory */
};

/* `directory` is the unit's own, or NULL. False if the header is damaged. */
bool dwarf_measure_lines(const struct dwarf_view *view, uint64_t offset, const char *directory,
			 struct line_table_size *size);
