#include "profile/json_fields.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

void json_check__fail(struct json_check *check, const char *format, ...)
{
	char problem[192];
	va_list args;

	if (!json_check__ok(check))
		return;
	va_start(args, format);
	vsnprintf(problem, sizeof(problem), format, args);
	va_end(args);
	snprintf(check->fault, sizeof(check->fault), "in %s, %s", check->section, problem);
}

static json_t *of_type(struct json_check *check, json_t *value, const char *key, json_type type)
{
	static const char *const nouns[] = {
		[JSON_OBJECT] = "an object",   [JSON_ARRAY] = "an array",
		[JSON_STRING] = "a string",    [JSON_REAL] = "a number",
		[JSON_TRUE] = "true or false",
	};

	if (!value)
		json_check__fail(check, "\"%s\" is missing", key);
	else if ((json_is_boolean(value) ? JSON_TRUE : json_typeof(value)) != type)
		json_check__fail(check, "\"%s\" has something else where %s belongs", key,
				 nouns[type]);
	else
		return value;
	return NULL;
}

json_t *json_check__required(struct json_check *check, const json_t *object, const char *key,
			     json_type type)
{
	return of_type(check, json_object_get(object, key), key, type);
}

json_t *json_check__optional(struct json_check *check, const json_t *object, const char *key,
			     json_type type)
{
	json_t *value = json_object_get(object, key);

	return !value || json_is_null(value) ? NULL : of_type(check, value, key, type);
}

json_t *json_check__item(struct json_check *check, const json_t *array, const char *key,
			 size_t index, json_type type)
{
	return of_type(check, json_array_get(array, index), key, type);
}

double json_check__range(struct json_check *check, const json_t *value, const char *key, double low,
			 double high, double absent)
{
	double number = json_real_value(value);

	if (!value)
		return absent;
	if (number >= low && number <= high)
		return number;
	json_check__fail(check, "\"%s\" has %.17g, which is out of range", key, number);
	return absent;
}

uint64_t json_check__whole(struct json_check *check, const json_t *value, const char *key,
			   double high)
{
	double number = json_check__range(check, value, key, 0, high, 0);

	if (number != floor(number))
		json_check__fail(check, "\"%s\" has %g, which is not a whole number", key, number);
	return (uint64_t)number;
}

size_t json_check__table(struct json_check *check, const json_t *table, struct json_column *columns)
{
	if (!table)
		return 0;
	for (struct json_column *column = columns; column->key; column++) {
		column->values = json_check__required(check, table, column->key, JSON_ARRAY);
		if (json_array_size(column->values) != json_array_size(columns->values))
			json_check__fail(check, "the columns \"%s\" and \"%s\" differ in length",
					 columns->key, column->key);
	}
	return json_check__ok(check) ? json_array_size(columns->values) : 0;
}

double json_check__cell(struct json_check *check, const struct json_column *column, size_t row,
			double low, double high)
{
	const json_t *value = json_check__item(check, column->values, column->key, row, JSON_REAL);

	return json_check__range(check, value, column->key, low, high, 0);
}

uint64_t json_check__whole_cell(struct json_check *check, const struct json_column *column,
				size_t row, double high)
{
	const json_t *value = json_check__item(check, column->values, column->key, row, JSON_REAL);

	return json_check__whole(check, value, column->key, high);
}
