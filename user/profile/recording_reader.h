/* What the two files that read a recording share. Everyone else wants recording.h. */
#pragma once

#include "profile/json_fields.h"
#include "profile/profile.h"

/* The profile's number for each of the file's. */
typedef VEC(uint32_t) numbering;

struct reader {
	struct json_check check;
	struct profile *profile;
	numbering strings;
	numbering modules;
	numbering frames;
	numbering stacks;
};

/* Whether to go on to this row. */
static inline bool more(const struct reader *reader, size_t row, size_t rows)
{
	return row < rows && json_check__ok(&reader->check);
}

/* A cell that refers to a row of a table that has been read. */
static inline uint32_t reference(struct reader *reader, const struct json_column *column,
				 size_t row, const numbering *numbers)
{
	return numbers->items[json_check__whole_cell(&reader->check, column, row,
						     (double)numbers->count - 1)];
}

/* Reads the strings, modules, frames and stacks, and fills in their numberings. */
void reader__read_tables(struct reader *reader, const json_t *root);
