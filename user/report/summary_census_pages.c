/* The summary of a census's pages: why the heap is larger than what it keeps. */
#include "profile/census.h"
#include "report/summary.h"

#define CLASSES_SHOWN 8
#define KEEPERS_SHOWN 5

static int by_unused(const void *left, const void *right)
{
	const struct census_class *a = left, *b = right;

	return COMPARE(b->bytes - b->live_bytes, a->bytes - a->live_bytes)
		       ?: COMPARE(a->object_size, b->object_size);
}

static void print_classes(struct page *page, const struct census *census)
{
	VEC(struct census_class) classes = { 0 };
	size_t limit = page->top ?: CLASSES_SHOWN;

	vec_for_each(class, &census->classes)
		vec_push(&classes, *class);
	vec_sort(&classes, by_unused);
	if (classes.count)
		page__columns(page, STYLE_FAINT, "size class", "unused", "in use", "pages");
	for (size_t i = 0; i < MIN(classes.count, limit); i++) {
		const struct census_class *class = &classes.items[i];
		char name[64] = "mixed sizes";

		if (class->object_size)
			snprintf(name, sizeof(name), "%s B", format_count(class->object_size).text);
		page__columns(page, STYLE_PLAIN, name,
			      format_size((double)(class->bytes - class->live_bytes)).text,
			      format_share(class->live_bytes, class->bytes).text,
			      format_count(class->pages).text);
	}
	page__rest(page, classes.count, limit);
	vec_free(&classes);
}

static int by_waste(const void *left, const void *right)
{
	const struct census_type *a = left, *b = right;

	return COMPARE(b->sparse_bytes, a->sparse_bytes) ?: COMPARE(a->name, b->name);
}

static void print_keepers(struct page *page, const struct census *census)
{
	VEC(struct census_type) keepers = { 0 };
	size_t limit = page->top ?: KEEPERS_SHOWN;
	uint64_t wasted = 0;

	vec_for_each(type, &census->types) {
		if (!census_or_zero(type->sparse_bytes) || type->sparse_objects == CENSUS_UNKNOWN)
			continue;
		vec_push(&keepers, *type);
		wasted = saturating_add(wasted, type->sparse_bytes);
	}
	if (!keepers.count)
		return;
	vec_sort(&keepers, by_waste);
	page__print(page, STYLE_PLAIN, "\n");
	page__print(page, STYLE_STRONG, "Nearly empty pages waste %s",
		    format_size((double)wasted).text);
	page__print(page, STYLE_PLAIN, ", and these types keep them alive\n");
	page__columns(page, STYLE_FAINT, "type", "wasted", "share", "objects");
	for (size_t i = 0; i < MIN(keepers.count, limit); i++) {
		const struct census_type *type = &keepers.items[i];

		page__columns(page, STYLE_PLAIN, profile__text(page->profile, type->name),
			      format_size((double)type->sparse_bytes).text,
			      format_share(type->sparse_bytes, wasted).text,
			      format_count(type->sparse_objects).text);
	}
	page__rest(page, keepers.count, limit);
	vec_free(&keepers);
}

static void print_omitted(struct page *page, uint64_t count, const char *what)
{
	if (!count)
		return;
	page__print(page, STYLE_WARNING,
		    "  Too many to list: the map omits %s %s%s. Other figures count them.",
		    format_count(count).text, what, count == 1 ? "" : "s");
	page__print(page, STYLE_PLAIN, "\n");
}

void summary__census_pages(struct page *page, const struct census *census)
{
	uint64_t omitted_pages = census_or_zero(census->totals.omitted_pages);

	if (!census->has_pages)
		return;
	page__print(page, STYLE_PLAIN, "\n");
	page__print(page, STYLE_STRONG, "Pages: %s",
		    format_count(census->pages.count + omitted_pages).text);
	if (census->totals.sparse_pages != CENSUS_UNKNOWN)
		page__print(page, STYLE_PLAIN, ", of which %s nearly empty (at most %d%% in use)",
			    format_count(census->totals.sparse_pages).text,
			    100 / CENSUS_SPARSE_RATIO);
	page__print(page, STYLE_PLAIN, "\n");
	print_omitted(page, omitted_pages, "page");
	print_omitted(page, census_or_zero(census->totals.omitted_slots), "slot");
	print_classes(page, census);
	print_keepers(page, census);
}
