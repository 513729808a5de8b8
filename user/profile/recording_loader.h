/* What the files that read a recording share. Everyone else wants recording.h. */
#pragma once

#include <math.h>

#include "profile/json_fields.h"
#include "profile/profile.h"

#define COUNT_MAX 0x1p63
#define WEIGHT_MAX 1e30

/* The profile's number for each of the file's. */
typedef VEC(uint32_t) numbering;

struct loader {
	struct json_check check;
	struct profile *profile;
	numbering strings;
	numbering modules;
	numbering frames;
	numbering stacks;
};

/* Whether to go on to this row. */
static inline bool more(const struct loader *loader, size_t row, size_t rows)
{
	return row < rows && json_check__ok(&loader->check);
}

/* A cell that refers to a row of a table that has been read. */
static inline uint32_t reference(struct loader *loader, const struct json_column *column,
				 size_t row, const numbering *numbers)
{
	return numbers->items[json_check__whole_cell(&loader->check, column, row,
						     (double)numbers->count - 1)];
}

static inline json_t *optional(struct loader *loader, const json_t *object, const char *key,
			       json_type type)
{
	return json_check__optional(&loader->check, object, key, type);
}

static inline json_t *required(struct loader *loader, const json_t *object, const char *key,
			       json_type type)
{
	return json_check__required(&loader->check, object, key, type);
}

static inline uint64_t required_count(struct loader *loader, const json_t *object, const char *key)
{
	return json_check__whole(&loader->check, required(loader, object, key, JSON_REAL), key,
				 COUNT_MAX);
}

static inline uint64_t count_or(struct loader *loader, const json_t *object, const char *key,
				uint64_t absent)
{
	const json_t *value = optional(loader, object, key, JSON_REAL);

	return value ? json_check__whole(&loader->check, value, key, COUNT_MAX) : absent;
}

static inline double figure_or_nan(struct loader *loader, const json_t *object, const char *key)
{
	return json_check__range(&loader->check, optional(loader, object, key, JSON_REAL), key, 0,
				 WEIGHT_MAX, NAN);
}

static inline const char *required_text(struct loader *loader, const json_t *object,
					const char *key)
{
	return json_string_value(required(loader, object, key, JSON_STRING)) ?: "";
}

static inline const char *optional_text(struct loader *loader, const json_t *object,
					const char *key)
{
	return json_string_value(optional(loader, object, key, JSON_STRING));
}

static inline bool flag(struct loader *loader, const json_t *object, const char *key)
{
	return json_is_true(optional(loader, object, key, JSON_TRUE));
}

static inline uint64_t time_at(const struct loader *loader, double offset)
{
	uint64_t start_ns = loader->profile->start_ns;

	return offset < 0 ? start_ns - MIN(start_ns, (uint64_t)-offset)
			  : start_ns + (uint64_t)offset;
}

static inline uint64_t time_or(struct loader *loader, const json_t *object, const char *key,
			       double absent)
{
	const json_t *value = optional(loader, object, key, JSON_REAL);

	return time_at(loader, json_check__range(&loader->check, value, key, -COUNT_MAX, COUNT_MAX,
						 absent));
}

/* Reads the strings, modules, frames and stacks, and fills in their numberings. */
void loader__read_tables(struct loader *loader, const json_t *root);
/* From the members of its process; NULL if that has none. */
struct census *loader__read_census(struct loader *loader, const json_t *process);
