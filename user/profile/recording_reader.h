/* What the files that read a recording share. Everyone else wants recording.h. */
#pragma once

#include <math.h>

#include "profile/json_fields.h"
#include "profile/profile.h"

#define COUNT_MAX 0x1p63
#define WEIGHT_MAX 1e30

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

static inline json_t *optional(struct reader *reader, const json_t *object, const char *key,
			       json_type type)
{
	return json_check__optional(&reader->check, object, key, type);
}

static inline json_t *required(struct reader *reader, const json_t *object, const char *key,
			       json_type type)
{
	return json_check__required(&reader->check, object, key, type);
}

static inline uint64_t required_count(struct reader *reader, const json_t *object, const char *key)
{
	return json_check__whole(&reader->check, required(reader, object, key, JSON_REAL), key,
				 COUNT_MAX);
}

static inline uint64_t count_or(struct reader *reader, const json_t *object, const char *key,
				uint64_t absent)
{
	const json_t *value = optional(reader, object, key, JSON_REAL);

	return value ? json_check__whole(&reader->check, value, key, COUNT_MAX) : absent;
}

static inline double figure_or_nan(struct reader *reader, const json_t *object, const char *key)
{
	return json_check__range(&reader->check, optional(reader, object, key, JSON_REAL), key, 0,
				 WEIGHT_MAX, NAN);
}

static inline const char *required_text(struct reader *reader, const json_t *object,
					const char *key)
{
	return json_string_value(required(reader, object, key, JSON_STRING)) ?: "";
}

static inline const char *optional_text(struct reader *reader, const json_t *object,
					const char *key)
{
	return json_string_value(optional(reader, object, key, JSON_STRING));
}

static inline bool flag(struct reader *reader, const json_t *object, const char *key)
{
	return json_is_true(optional(reader, object, key, JSON_TRUE));
}

static inline uint64_t time_at(const struct reader *reader, double offset)
{
	uint64_t start_ns = reader->profile->start_ns;

	return offset < 0 ? start_ns - MIN(start_ns, (uint64_t)-offset)
			  : start_ns + (uint64_t)offset;
}

static inline uint64_t time_or(struct reader *reader, const json_t *object, const char *key,
			       double absent)
{
	const json_t *value = optional(reader, object, key, JSON_REAL);

	return time_at(reader, json_check__range(&reader->check, value, key, -COUNT_MAX, COUNT_MAX,
						 absent));
}

/* Reads the strings, modules, frames and stacks, and fills in their numberings. */
void reader__read_tables(struct reader *reader, const json_t *root);
/* From the members of its process; NULL if that has none. */
struct census *reader__read_census(struct reader *reader, const json_t *process);
