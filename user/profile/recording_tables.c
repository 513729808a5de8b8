/* Reads the tables that the rest of a recording refers to. Row 0 of each is "none", and skipped. */
#include "profile/recording_loader.h"

static void read_strings(struct loader *loader, const json_t *strings)
{
	loader->check.section = "the strings";
	for (size_t row = 1; more(loader, row, json_array_size(strings)); row++) {
		const json_t *text =
			json_check__item(&loader->check, strings, "strings", row, JSON_STRING);

		vec_push(&loader->strings,
			 profile__string(loader->profile, json_string_value(text)));
	}
}

static void read_modules(struct loader *loader, const json_t *table)
{
	struct json_column columns[] = { { .key = "path" }, { .key = "build_id" }, { 0 } };
	struct profile *profile = loader->profile;
	size_t rows;

	loader->check.section = "the modules";
	rows = json_check__table(&loader->check, table, columns);
	for (size_t row = 1; more(loader, row, rows); row++) {
		uint32_t path = reference(loader, &columns[0], row, &loader->strings);
		uint32_t build_id = reference(loader, &columns[1], row, &loader->strings);

		/* Both strings are there already, so neither moves. */
		vec_push(&loader->modules, profile__module(profile, profile__text(profile, path),
							   profile__text(profile, build_id)));
	}
}

static uint64_t address_cell(struct loader *loader, const struct json_column *column, size_t row)
{
	const json_t *value =
		json_check__item(&loader->check, column->values, column->key, row, JSON_STRING);
	const char *digits = json_string_value(value) ?: "";
	size_t length = strspn(digits, "0123456789abcdefABCDEF");

	if (!length || length > 16 || digits[length])
		json_check__fail(&loader->check, "\"%.32s\" is not an address", digits);
	return strtoull(digits, NULL, 16);
}

static void read_frames(struct loader *loader, const json_t *table)
{
	struct json_column columns[] = { { .key = "name" },
					 { .key = "module" },
					 { .key = "file" },
					 { .key = "line" },
					 { .key = "inlined" },
					 { .key = "address" },
					 { 0 } };
	struct json_column is_type = { "is_type", json_check__optional(&loader->check, table,
								       "is_type", JSON_ARRAY) };
	struct json_check *check = &loader->check;
	size_t rows;

	check->section = "the frames";
	rows = json_check__table(check, table, columns);
	for (size_t row = 1; more(loader, row, rows); row++) {
		struct frame frame = {
			.name = reference(loader, &columns[0], row, &loader->strings),
			.module = reference(loader, &columns[1], row, &loader->modules),
			.file = reference(loader, &columns[2], row, &loader->strings),
			.line = (uint32_t)json_check__whole_cell(check, &columns[3], row,
								 UINT32_MAX),
			.inlined = (uint32_t)json_check__whole_cell(check, &columns[4], row, 1),
			.is_type =
				is_type.values && json_check__whole_cell(check, &is_type, row, 1),
			.address = address_cell(loader, &columns[5], row),
		};

		vec_push(&loader->frames, profile__frame(loader->profile, &frame));
	}
}

static void read_stacks(struct loader *loader, const json_t *table)
{
	struct json_column columns[] = { { .key = "parent" }, { .key = "frame" }, { 0 } };
	struct json_check *check = &loader->check;
	VEC(uint16_t) depths = { 0 };
	size_t rows;

	check->section = "the stacks";
	vec_push(&depths, 0);
	rows = json_check__table(check, table, columns);
	for (size_t row = 1; more(loader, row, rows); row++) {
		/* A parent comes first, so there can be no cycle. */
		size_t parent = json_check__whole_cell(check, &columns[0], row, (double)row - 1);
		uint32_t frame = reference(loader, &columns[1], row, &loader->frames);

		if (depths.items[parent] >= PROFILE_DEPTH_MAX)
			json_check__fail(check, "one has more than %d frames", PROFILE_DEPTH_MAX);
		vec_push(&depths, depths.items[parent] + 1);
		vec_push(&loader->stacks,
			 profile__push_frame(loader->profile, loader->stacks.items[parent], frame));
	}
	vec_free(&depths);
}

void loader__read_tables(struct loader *loader, const json_t *root)
{
	const json_t *strings = json_check__optional(&loader->check, root, "strings", JSON_ARRAY);
	const json_t *modules = json_check__optional(&loader->check, root, "modules", JSON_OBJECT);
	const json_t *frames = json_check__optional(&loader->check, root, "frames", JSON_OBJECT);
	const json_t *stacks = json_check__optional(&loader->check, root, "stacks", JSON_OBJECT);

	vec_push(&loader->strings, 0);
	vec_push(&loader->modules, 0);
	vec_push(&loader->frames, 0);
	vec_push(&loader->stacks, 0);
	read_strings(loader, strings);
	read_modules(loader, modules);
	read_frames(loader, frames);
	read_stacks(loader, stacks);
}
