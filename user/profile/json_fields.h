/*
 * Checked access to the fields of a JSON document. The first fault is kept, and each function then
 * still returns something harmless, so that a caller can read on and test once.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/error.h"

struct json_check {
	const char *section; /* where in the document, for the message */
	char fault[256];     /* empty while all is well */
};

PRINTF_LIKE(2, 3) void json_check__fail(struct json_check *check, const char *format, ...);

static inline bool json_check__ok(const struct json_check *check)
{
	return !check->fault[0];
}

/* Every number has the type JSON_REAL, and both booleans JSON_TRUE. An optional one may be NULL. */
json_t *json_check__required(struct json_check *check, const json_t *object, const char *key,
			     json_type type);
json_t *json_check__optional(struct json_check *check, const json_t *object, const char *key,
			     json_type type);
/* `key` is the array's name. */
json_t *json_check__item(struct json_check *check, const json_t *array, const char *key,
			 size_t index, json_type type);

/* A number from `low` to `high`; `absent` if `value` is NULL. */
double json_check__range(struct json_check *check, const json_t *value, const char *key, double low,
			 double high, double absent);
/* A whole number up to `high`; 0 if `value` is NULL. */
uint64_t json_check__whole(struct json_check *check, const json_t *value, const char *key,
			   double high);

struct json_column {
	const char *key;
	const json_t *values;
};

/*
 * Finds the columns named in a list that ends with no key, and returns the length that they share.
 * A table that is NULL has no rows.
 */
size_t json_check__table(struct json_check *check, const json_t *table,
			 struct json_column *columns);
double json_check__cell(struct json_check *check, const struct json_column *column, size_t row,
			double low, double high);
uint64_t json_check__whole_cell(struct json_check *check, const struct json_column *column,
				size_t row, double high);
