/*
 * What the parts of the recording's writer share. Jansson encodes the small objects and all text.
 * The long columns are numbers, and go straight to the file: as a tree in memory they would be many
 * times the profile's size.
 */
#pragma once

#include <errno.h>
#include <jansson.h>
#include <math.h>

#include "profile/profile.h"
#include "util/gzip.h"
#include "util/hashmap.h"

/* Of the limits of census.h, by all the censuses of a recording. */
struct page_use {
	size_t pages;
	size_t slots;
	size_t text;
};

struct writer {
	const struct profile *profile;
	struct hashmap places; /* of each process in the profile, and of each kind in its process */
	struct page_use listed;
	gzFile file;
	bool after_value; /* the next one needs a comma */
	int err;	  /* the first failure; nothing is written after it */
};

static inline int put_bytes(const char *bytes, size_t size, void *context)
{
	struct writer *writer = context;

	if (!writer->err && size && !gzwrite(writer->file, bytes, (unsigned int)size))
		writer->err = errno ? -errno : -EIO;
	return writer->err ? -1 : 0;
}

static inline void put(struct writer *writer, const char *text)
{
	put_bytes(text, strlen(text), writer);
}

static inline void start_value(struct writer *writer)
{
	if (writer->after_value)
		put(writer, ",");
	writer->after_value = true;
}

/* Opens an object or an array: a member if there is a key, or else an element. */
static inline void begin(struct writer *writer, const char *key, const char *bracket)
{
	start_value(writer);
	if (key) {
		put(writer, "\"");
		put(writer, key);
		put(writer, "\":");
	}
	put(writer, bracket);
	writer->after_value = false;
}

static inline void end(struct writer *writer, const char *bracket)
{
	put(writer, bracket);
	writer->after_value = true;
}

/* Takes the value. */
static inline void put_json(struct writer *writer, json_t *value)
{
	start_value(writer);
	if (json_dump_callback(value, put_bytes, writer, JSON_COMPACT | JSON_ENCODE_ANY) &&
	    !writer->err)
		writer->err = -ENOMEM;
	json_decref(value);
}

static inline void put_member(struct writer *writer, const char *key, json_t *value)
{
	begin(writer, key, "");
	put_json(writer, value);
}

static inline void put_integer(struct writer *writer, int64_t value)
{
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
	char digits[24];
	char *at = digits + sizeof(digits);

	/* There are millions of these, and printf() would take most of the time. */
	do
		*--at = (char)('0' + rest % 10);
	while (rest /= 10);
	if (value < 0)
		*--at = '-';
	start_value(writer);
	put_bytes(at, (size_t)(digits + sizeof(digits) - at), writer);
}

static inline void put_real(struct writer *writer, double value)
{
	if (value == floor(value) && value < 0x1p63)
		put_integer(writer, (int64_t)value);
	else
		put_json(writer, json_real(value));
}

static inline json_int_t clamped(uint64_t count)
{
	return (json_int_t)MIN(count, INT64_MAX);
}

static inline json_t *count_of(uint64_t count)
{
	return json_integer(clamped(count));
}

static inline json_t *whole_or_null(double value)
{
	if (!isfinite(value) || value < 0)
		return json_null();
	return value < 0x1p63 ? json_integer(llround(value)) : json_real(value);
}

static inline json_t *text_of(const struct writer *writer, uint32_t string)
{
	return json_string(profile__text(writer->profile, string));
}

static inline json_t *text_or_null(const struct writer *writer, uint32_t string)
{
	return string ? text_of(writer, string) : json_null();
}

/* Offsets stay below 2^53, which is as far as jq and JavaScript count exactly. */
static inline json_int_t offset_of(const struct writer *writer, uint64_t time_ns)
{
	return (json_int_t)(time_ns - writer->profile->start_ns);
}

/* One column of integers: `value` is evaluated for each `i` below `count`. */
#define PUT_COLUMN(writer, key, count, value)                                                      \
	do {                                                                                       \
		begin(writer, key, "[");                                                           \
		for (uint32_t i = 0; i < (count); i++)                                             \
			put_integer(writer, (int64_t)(value));                                     \
		end(writer, "]");                                                                  \
	} while (0)

static inline json_t *counters(const void *values, const struct counter_field *field)
{
	json_t *object = json_object();

	for (; field->key; field++)
		json_object_set_new(object, field->key,
				    count_of(*counter_at(values, field->offset)));
	return object;
}

/* As members of its process. */
void recording_put_census(struct writer *writer, const struct census *census);
