/*
 * Reads a census. Only its bytes, objects and types are required; what else is absent is unknown.
 */
#include "profile/census.h"
#include "profile/recording_loader.h"
#include "util/hashmap.h"

struct census_reader {
	struct loader *loader;
	struct json_check *check;
	struct census *census;
	struct hashmap type_of_name;
	/* Neighbouring slots mostly hold the same. */
	const char *last_name;
	uint32_t last_slot;
};

static uint64_t count_or_unknown(struct loader *loader, const json_t *object, const char *key)
{
	return count_or(loader, object, key, CENSUS_UNKNOWN);
}

static uint32_t optional_string(struct loader *loader, const json_t *object, const char *key)
{
	return profile__string(loader->profile, optional_text(loader, object, key));
}

static uint32_t read_object_size(struct loader *loader, const json_t *object)
{
	return (uint32_t)json_check__whole(&loader->check,
					   optional(loader, object, "object_size", JSON_REAL),
					   "object_size", UINT32_MAX);
}

static void check_limit(struct json_check *check, size_t count, size_t limit, const char *what)
{
	if (count > limit)
		json_check__fail(check, "there are more than %zu %s", limit, what);
}

static void number_types(struct census_reader *in)
{
	struct profile *profile = in->loader->profile;
	struct census *census = in->census;

	census__sort_types(census, profile);
	for (size_t i = 0; i < census->types.count; i++) {
		uint32_t name = census->types.items[i].name;

		if (name != STRING_OVERFLOW && hashmap__find(&in->type_of_name, name))
			json_check__fail(in->check, "\"%.64s\" comes twice",
					 profile__text(profile, name));
		hashmap__insert(&in->type_of_name, name)->value = i;
	}
}

/* A recording may leave types out, but with more than the whole, no share would be right. */
static void take_part(struct json_check *check, uint64_t *rest, uint64_t part, const char *key)
{
	if (part > *rest)
		json_check__fail(check, "the types have more \"%s\" than the whole census", key);
	*rest -= MIN(part, *rest);
}

static void read_types(struct census_reader *in, const json_t *types)
{
	struct census_totals rest = in->census->totals;
	struct loader *loader = in->loader;

	in->check->section = "a census's types";
	check_limit(in->check, json_array_size(types), CENSUS_MAX_TYPES, "types");
	for (size_t row = 0; more(loader, row, json_array_size(types)); row++) {
		const json_t *object =
			json_check__item(in->check, types, "types", row, JSON_OBJECT);
		const char *name = required_text(loader, object, "name");
		struct census_type type = {
			.name = profile__string(loader->profile, name),
			.bytes = required_count(loader, object, "bytes"),
			.objects = required_count(loader, object, "objects"),
			.sparse_objects = count_or_unknown(loader, object, "sparse_objects"),
			.sparse_bytes = count_or_unknown(loader, object, "sparse_bytes"),
		};

		type.kind = optional_string(loader, object, "kind");
		type.module = optional_string(loader, object, "module");
		if (!*name || !strcmp(name, "empty") || !strcmp(name, "garbage"))
			json_check__fail(in->check, "\"%s\" cannot be the name of a type", name);
		take_part(in->check, &rest.bytes, type.bytes, "bytes");
		take_part(in->check, &rest.objects, type.objects, "objects");
		vec_push(&in->census->types, type);
	}
	number_types(in);
}

static void read_classes(struct census_reader *in, const json_t *classes)
{
	struct loader *loader = in->loader;

	in->check->section = "a census's size classes";
	for (size_t row = 0; more(loader, row, json_array_size(classes)); row++) {
		const json_t *object =
			json_check__item(in->check, classes, "size_classes", row, JSON_OBJECT);
		struct census_class class = {
			.object_size = read_object_size(loader, object),
			.pages = required_count(loader, object, "pages"),
			.bytes = required_count(loader, object, "bytes"),
			.live_bytes = required_count(loader, object, "live_bytes"),
		};

		if (class.live_bytes > class.bytes)
			json_check__fail(in->check, "one holds more than it has room for");
		vec_push(&in->census->classes, class);
	}
}

static void read_points(struct census_reader *in, const json_t *table)
{
	struct json_column columns[] = { { .key = "time_ns" },
					 { .key = "held_ns" },
					 { .key = "bytes" },
					 { .key = "objects" },
					 { 0 } };
	size_t rows = json_check__table(in->check, table, columns);
	double offset = -COUNT_MAX;

	check_limit(in->check, rows, CENSUS_MAX_POINTS, "censuses");
	for (size_t row = 0; more(in->loader, row, rows); row++) {
		struct census_point point = {
			.held_ns = json_check__whole_cell(in->check, &columns[1], row, COUNT_MAX),
			.bytes = json_check__whole_cell(in->check, &columns[2], row, COUNT_MAX),
			.objects = json_check__whole_cell(in->check, &columns[3], row, COUNT_MAX),
		};

		offset = json_check__cell(in->check, &columns[0], row, offset, COUNT_MAX);
		point.time_ns = time_at(in->loader, offset);
		vec_push(&in->census->series.points, point);
	}
}

static void read_shares(struct census_reader *in, const json_t *table)
{
	struct json_column columns[] = { { .key = "point" },
					 { .key = "name" },
					 { .key = "bytes" },
					 { .key = "objects" },
					 { 0 } };
	struct census_series *series = &in->census->series;
	size_t rows = json_check__table(in->check, table, columns);
	uint64_t rest = 0;

	for (size_t row = 0; more(in->loader, row, rows); row++) {
		struct census_share share = {
			.point = (uint32_t)json_check__whole_cell(in->check, &columns[0], row,
								  (double)series->points.count - 1),
			.name = reference(in->loader, &columns[1], row, &in->loader->strings),
			.bytes = json_check__whole_cell(in->check, &columns[2], row, COUNT_MAX),
			.objects = json_check__whole_cell(in->check, &columns[3], row, COUNT_MAX),
		};

		if (row && share.point < vec_last(&series->shares)->point)
			json_check__fail(in->check, "the types are not in the order of \"point\"");
		if (row >= CENSUS_TYPES_A_POINT &&
		    share.point == series->shares.items[row - CENSUS_TYPES_A_POINT].point)
			json_check__fail(in->check, "a point has more than %d types",
					 CENSUS_TYPES_A_POINT);
		if (share.point < series->points.count &&
		    (!row || share.point != vec_last(&series->shares)->point))
			rest = series->points.items[share.point].bytes;
		take_part(in->check, &rest, share.bytes, "bytes");
		vec_push(&series->shares, share);
	}
}

static uint32_t find_slot(struct census_reader *in, const char *name)
{
	struct profile *profile = in->loader->profile;
	const struct hashmap_entry *type;
	uint32_t string;

	if (!name || !strcmp(name, "empty"))
		return CENSUS_EMPTY;
	if (!strcmp(name, "garbage"))
		return CENSUS_GARBAGE;
	if (in->last_name && !strcmp(name, in->last_name))
		return in->last_slot;
	string = profile__string(profile, name);
	type = hashmap__find(&in->type_of_name, string);
	if (!type) {
		json_check__fail(in->check, "\"%.64s\" is not among the census's types",
				 profile__text(profile, string));
		return CENSUS_EMPTY;
	}
	in->last_name = name;
	return in->last_slot = (uint32_t)type->value;
}

static void read_page(struct census_reader *in, const json_t *object)
{
	struct loader *loader = in->loader;
	struct census *census = in->census;
	const json_t *slots = required(loader, object, "objects", JSON_ARRAY);
	const json_t *main_type = optional(loader, object, "type", JSON_STRING);
	struct census_page page = {
		.address = required_count(loader, object, "address"),
		.bytes = count_or_unknown(loader, object, "bytes"),
		.live_bytes = count_or_unknown(loader, object, "live_bytes"),
		.garbage_bytes = count_or_unknown(loader, object, "garbage_bytes"),
		.object_size = read_object_size(loader, object),
		.main_type = find_slot(in, json_string_value(main_type)),
		.first_slot = (uint32_t)census->slots.count,
		.slot_count = (uint32_t)json_array_size(slots),
	};

	if (saturating_add(census_or_zero(page.live_bytes), census_or_zero(page.garbage_bytes)) >
	    page.bytes)
		json_check__fail(in->check, "one holds more than it has room for");
	check_limit(in->check, census->slots.count + page.slot_count, CENSUS_MAX_SLOTS, "slots");
	for (size_t row = 0; more(loader, row, page.slot_count); row++) {
		const json_t *slot =
			json_check__item(in->check, slots, "objects", row, JSON_STRING);

		vec_push(&census->slots, find_slot(in, json_string_value(slot)));
	}
	vec_push(&census->pages, page);
}

static void read_pages(struct census_reader *in, const json_t *pages)
{
	in->check->section = "a census's pages";
	in->census->has_pages = pages;
	check_limit(in->check, json_array_size(pages), CENSUS_MAX_PAGES, "pages");
	for (size_t row = 0; more(in->loader, row, json_array_size(pages)); row++)
		read_page(in, json_check__item(in->check, pages, "pages", row, JSON_OBJECT));
}

static void read_figures(struct loader *loader, const json_t *object, struct census *census)
{
	census->runtime = profile__label(loader->profile, optional_text(loader, object, "runtime"));
	census->time_ns = time_or(loader, object, "time_ns", 0);
	census->includes_garbage = flag(loader, object, "includes_garbage");
	census->runtime_bytes = figure_or_nan(loader, object, "runtime_bytes");
	census->uncounted = optional_string(loader, object, "uncounted");
	for (const struct counter_field *field = census_total_fields; field->key; field++)
		*counter_at(&census->totals, field->offset) =
			count_or_unknown(loader, object, field->key);
	census->totals.bytes = required_count(loader, object, "bytes");
	census->totals.objects = required_count(loader, object, "objects");
}

struct census *loader__read_census(struct loader *loader, const json_t *process)
{
	const json_t *object = optional(loader, process, "census", JSON_OBJECT);
	struct census_reader in = { .loader = loader, .check = &loader->check };
	const char *section = loader->check.section;
	const json_t *types, *classes, *series, *pages;

	if (!object)
		return NULL;
	in.census = xcalloc(1, sizeof(*in.census));
	loader->check.section = "a census";
	read_figures(loader, object, in.census);
	types = required(loader, object, "types", JSON_ARRAY);
	classes = optional(loader, object, "size_classes", JSON_ARRAY);
	series = optional(loader, object, "series", JSON_OBJECT);
	pages = optional(loader, process, "pages", JSON_ARRAY);
	read_types(&in, types);
	read_classes(&in, classes);
	read_pages(&in, pages);
	census__sort_layout(in.census);
	loader->check.section = "a census's series";
	read_points(&in, series);
	read_shares(&in, optional(loader, series, "types", JSON_OBJECT));
	census__make_sites(in.census, loader->profile);
	loader->check.section = section;
	hashmap__clear(&in.type_of_name);
	return in.census;
}
