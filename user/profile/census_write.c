/* A census's part of a recording. */
#include "profile/census.h"
#include "profile/recording_writer.h"

static json_t *size_or_null(uint64_t size)
{
	return size ? count_of(size) : json_null();
}

static json_t *count_or_null(uint64_t count)
{
	return count == CENSUS_UNKNOWN ? json_null() : count_of(count);
}

static void put_types(struct writer *writer, const struct census *census)
{
	begin(writer, "types", "[");
	vec_for_each(type, &census->types) {
		begin(writer, NULL, "{");
		put_member(writer, "name", text_of(writer, type->name));
		put_member(writer, "bytes", count_of(type->bytes));
		put_member(writer, "objects", count_of(type->objects));
		put_member(writer, "kind", text_or_null(writer, type->kind));
		put_member(writer, "module", text_or_null(writer, type->module));
		if (census->has_pages) {
			put_member(writer, "sparse_objects", count_or_null(type->sparse_objects));
			put_member(writer, "sparse_bytes", count_or_null(type->sparse_bytes));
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

/* As much of a census's pages as the recording has room for. */
struct listing {
	struct writer *writer;
	const struct census *census;
	struct census_totals totals; /* with what is omitted here too */
	size_t pages;
	size_t pages_with_slots;
	char **encoded; /* there are millions of slots and few names, so each is encoded once */
};

static const char *encode_slot(struct listing *listing, uint32_t slot)
{
	json_t *name;

	if (slot >= CENSUS_GARBAGE)
		return slot == CENSUS_EMPTY ? "\"empty\"" : "\"garbage\"";
	if (listing->encoded[slot])
		return listing->encoded[slot];
	name = text_of(listing->writer, listing->census->types.items[slot].name);
	listing->encoded[slot] = json_dumps(name, JSON_ENCODE_ANY);
	json_decref(name);
	if (!listing->encoded[slot] && !listing->writer->err)
		listing->writer->err = -ENOMEM;
	return listing->encoded[slot] ?: "";
}

static bool take_room(struct page_use *used, struct page_use more)
{
	more.pages += used->pages;
	more.slots += used->slots;
	more.text += used->text;
	if (more.pages > CENSUS_MAX_PAGES || more.slots > CENSUS_MAX_SLOTS ||
	    more.text > CENSUS_MAX_SLOT_TEXT)
		return false;
	*used = more;
	return true;
}

static bool take_room_for_page(struct listing *listing, const struct census_page *page)
{
	struct page_use use = { .pages = 1, .text = strlen(encode_slot(listing, page->main_type)) };

	return take_room(&listing->writer->listed, use);
}

static bool take_room_for_slots(struct listing *listing, const struct census_page *page)
{
	struct page_use use = { .slots = page->slot_count };

	for (uint32_t i = 0; i < page->slot_count; i++)
		use.text += strlen(
			encode_slot(listing, listing->census->slots.items[page->first_slot + i]));
	return take_room(&listing->writer->listed, use);
}

static void omit(uint64_t *omitted, uint64_t more)
{
	if (more)
		*omitted = census_or_zero(*omitted) + more;
}

/* Pages come before slots, since a map of all pages tells more. */
static void plan_listing(struct listing *listing)
{
	const struct census_page *pages = listing->census->pages.items;
	size_t count = listing->census->pages.count;

	while (listing->pages < count && take_room_for_page(listing, &pages[listing->pages]))
		listing->pages++;
	omit(&listing->totals.omitted_pages, count - listing->pages);
	while (listing->pages_with_slots < listing->pages &&
	       take_room_for_slots(listing, &pages[listing->pages_with_slots]))
		listing->pages_with_slots++;
	for (size_t i = listing->pages_with_slots; i < listing->pages; i++)
		omit(&listing->totals.omitted_slots, pages[i].slot_count);
}

static void put_slot(struct listing *listing, uint32_t slot)
{
	start_value(listing->writer);
	put(listing->writer, encode_slot(listing, slot));
}

static void put_page(struct listing *listing, const struct census_page *page, bool with_slots)
{
	struct writer *writer = listing->writer;

	begin(writer, NULL, "{");
	put_member(writer, "address", count_of(page->address));
	put_member(writer, "object_size", size_or_null(page->object_size));
	put_member(writer, "bytes", count_or_null(page->bytes));
	put_member(writer, "live_bytes", count_or_null(page->live_bytes));
	put_member(writer, "garbage_bytes", count_or_null(page->garbage_bytes));
	begin(writer, "type", "");
	if (page->main_type == CENSUS_EMPTY && page->live_bytes)
		put_json(writer, json_null());
	else
		put_slot(listing, page->main_type);
	begin(writer, "objects", "[");
	for (uint32_t i = 0; with_slots && i < page->slot_count; i++)
		put_slot(listing, listing->census->slots.items[page->first_slot + i]);
	end(writer, "]");
	end(writer, "}");
}

static void put_pages(struct listing *listing)
{
	begin(listing->writer, "pages", "[");
	for (size_t i = 0; i < listing->pages; i++)
		put_page(listing, &listing->census->pages.items[i], i < listing->pages_with_slots);
	end(listing->writer, "]");
}

void recording_put_census(struct writer *writer, const struct census *census)
{
	struct listing listing = { writer, census, census->totals,
				   .encoded = xcalloc(census->types.count + 1, sizeof(char *)) };

	plan_listing(&listing);
	begin(writer, "census", "{");
	put_member(writer, "runtime", text_or_null(writer, census->runtime));
	put_member(writer, "time_ns", json_integer(offset_of(writer, census->time_ns)));
	put_member(writer, "includes_garbage", json_boolean(census->includes_garbage));
	for (const struct counter_field *field = census_total_fields; field->key; field++)
		put_member(writer, field->key,
			   count_or_null(*counter_at(&listing.totals, field->offset)));
	put_member(writer, "runtime_bytes", whole_or_null(census->runtime_bytes));
	put_member(writer, "uncounted", text_or_null(writer, census->uncounted));
	put_types(writer, census);
	put_classes(writer, census);
	if (census->series.points.count)
		put_series(writer, &census->series);
	end(writer, "}");
	if (census->has_pages)
		put_pages(&listing);
	for (size_t i = 0; i < census->types.count; i++)
		free(listing.encoded[i]);
	free(listing.encoded);
}
