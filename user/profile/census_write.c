/* A census's part of a recording. */
#include "profile/census.h"
#include "profile/recording_writer.h"

static json_t *text_or_null(const struct writer *writer, uint32_t string)
{
	return string ? json_string(text(writer, string)) : json_null();
}

static json_t *size_or_null(uint64_t size)
{
	return size ? count_of(size) : json_null();
}

static void put_types(struct writer *writer, const struct census *census)
{
	begin(writer, "types", "[");
	vec_for_each(type, &census->types) {
		begin(writer, NULL, "{");
		put_member(writer, "name", json_string(text(writer, type->name)));
		put_member(writer, "bytes", count_of(type->bytes));
		put_member(writer, "objects", count_of(type->objects));
		put_member(writer, "kind", text_or_null(writer, type->kind));
		put_member(writer, "module", text_or_null(writer, type->module));
		if (census->has_pages) {
			put_member(writer, "sparse_objects", count_of(type->sparse_objects));
			put_member(writer, "sparse_bytes", count_of(type->sparse_bytes));
		}
		end(writer, "}");
	}
	end(writer, "]");
}

static void put_classes(struct writer *writer, const struct census *census)
{
	begin(writer, "size_classes", "[");
	vec_for_each(class, &census->classes) {
		begin(writer, NULL, "{");
		put_member(writer, "object_size", size_or_null(class->object_size));
		put_member(writer, "pages", count_of(class->pages));
		put_member(writer, "bytes", count_of(class->bytes));
		put_member(writer, "live_bytes", count_of(class->live_bytes));
		end(writer, "}");
	}
	end(writer, "]");
}

static void put_series(struct writer *writer, const struct census_series *series)
{
	const struct census_point *points = series->points.items;
	const struct census_share *shares = series->shares.items;

	begin(writer, "series", "{");
	PUT_COLUMN(writer, "time_ns", series->points.count, offset_of(writer, points[i].time_ns));
	PUT_COLUMN(writer, "held_ns", series->points.count, clamped(points[i].held_ns));
	PUT_COLUMN(writer, "bytes", series->points.count, clamped(points[i].bytes));
	PUT_COLUMN(writer, "objects", series->points.count, clamped(points[i].objects));
	begin(writer, "types", "{");
	PUT_COLUMN(writer, "point", series->shares.count, shares[i].point);
	PUT_COLUMN(writer, "name", series->shares.count, shares[i].name);
	PUT_COLUMN(writer, "bytes", series->shares.count, clamped(shares[i].bytes));
	PUT_COLUMN(writer, "objects", series->shares.count, clamped(shares[i].objects));
	end(writer, "}");
	end(writer, "}");
}

/* There are millions of slots and few names, so each name is encoded once. */
static void put_slot(struct writer *writer, const struct census *census, uint32_t slot,
		     struct hashmap *encoded)
{
	struct hashmap_entry *entry = hashmap__insert(encoded, slot);

	if (!entry->pointer) {
		json_t *name = json_string(census__slot_name(census, writer->profile, slot));

		entry->pointer = json_dumps(name, JSON_ENCODE_ANY);
		json_decref(name);
	}
	start_value(writer);
	if (entry->pointer)
		put(writer, entry->pointer);
	else if (!writer->err)
		writer->err = -ENOMEM;
}

static void put_pages(struct writer *writer, const struct census *census)
{
	struct hashmap encoded = { 0 };

	begin(writer, "pages", "[");
	vec_for_each(page, &census->pages) {
		begin(writer, NULL, "{");
		put_member(writer, "address", count_of(page->address));
		put_member(writer, "object_size", size_or_null(page->object_size));
		put_member(writer, "bytes", count_of(page->bytes));
		put_member(writer, "live_bytes", count_of(page->live_bytes));
		put_member(writer, "garbage_bytes", count_of(page->garbage_bytes));
		begin(writer, "type", "");
		put_slot(writer, census, page->main_type, &encoded);
		begin(writer, "objects", "[");
		for (uint32_t i = 0; i < page->slot_count; i++)
			put_slot(writer, census, census->slots.items[page->first_slot + i],
				 &encoded);
		end(writer, "]");
		end(writer, "}");
	}
	end(writer, "]");
	hashmap_for_each(entry, &encoded)
		free(entry->pointer);
	hashmap__clear(&encoded);
}

void recording_put_census(struct writer *writer, const struct census *census)
{
	begin(writer, "census", "{");
	put_member(writer, "runtime", json_string(text(writer, census->runtime)));
	put_member(writer, "time_ns", json_integer(offset_of(writer, census->time_ns)));
	put_member(writer, "includes_garbage", json_boolean(census->includes_garbage));
	for (const struct counter_field *field = census_total_fields; field->key; field++)
		put_member(writer, field->key,
			   count_of(*counter_at(&census->totals, field->offset)));
	put_member(writer, "runtime_bytes", whole_or_null(census->runtime_bytes));
	put_types(writer, census);
	put_classes(writer, census);
	if (census->series.points.count)
		put_series(writer, &census->series);
	end(writer, "}");
	if (census->has_pages)
		put_pages(writer, census);
}
