/* The summary of a census: how much is live, what it is, and what grew. */
#include "digest/caveats.h"
#include "profile/census.h"
#include "report/summary.h"
#include "util/hashmap.h"

#define TYPES_SHOWN 15
#define GROUPS_SHOWN 6
#define GROWTH_SHOWN 8

/* The types of one kind or module; or one type. */
struct group {
	uint32_t name;
	uint64_t bytes;
	uint64_t objects;
};

typedef VEC(struct group) group_list;

/* Of a type's bytes, over a series. */
struct growth {
	uint32_t name;
	uint64_t first; /* unless it is known, the most that it can have been */
	uint64_t last;
	bool is_first_known;
};

typedef VEC(struct growth) growth_list;

static struct figure size_or_unknown(uint64_t bytes)
{
	return bytes == CENSUS_UNKNOWN ? (struct figure){ "unknown" } : format_size((double)bytes);
}

static void print_totals(struct page *page, const struct census *census)
{
	const struct census_totals *totals = &census->totals;

	page__print(page, STYLE_PLAIN, "\n");
	page__print(page, STYLE_STRONG, "%s: %s",
		    census->includes_garbage ? "In use, garbage included" : "Live",
		    format_size((double)totals->bytes).text);
	page__print(page, STYLE_PLAIN, " in %s object%s\n", format_count(totals->objects).text,
		    totals->objects == 1 ? "" : "s");
	page__print(page, STYLE_PLAIN, "  Heap: %s   %s: %s   free: %s\n",
		    size_or_unknown(totals->heap_bytes).text,
		    census->includes_garbage ? "known garbage" : "garbage",
		    size_or_unknown(totals->garbage_bytes).text,
		    size_or_unknown(census__free_bytes(census)).text);
	if (census_or_zero(totals->fragmented_bytes) && census_or_zero(totals->heap_bytes))
		page__print(
			page, STYLE_PLAIN,
			"  Fragmentation: %s, %s of the heap, is lost on pages that hold something live\n",
			format_size((double)totals->fragmented_bytes).text,
			format_share(totals->fragmented_bytes, totals->heap_bytes).text);
	if (totals->held_ns == CENSUS_UNKNOWN)
		page__print(page, STYLE_PLAIN, "  The process was held for an unknown time\n");
	else
		page__print(page, STYLE_PLAIN, "  The process was held for %s\n",
			    format_duration((double)totals->held_ns).text);
}

static void print_groups(struct page *page, const struct census *census, const char *heading,
			 const group_list *groups, size_t limit)
{
	size_t shown = MIN(groups->count, limit);
	uint64_t rest = 0;

	page__print(page, STYLE_PLAIN, "\n");
	page__columns(page, STYLE_FAINT, heading, "bytes", "share", "objects");
	for (size_t i = 0; i < groups->count; i++) {
		const struct group *group = &groups->items[i];

		if (i >= shown) {
			rest = saturating_add(rest, group->bytes);
			continue;
		}
		page__columns(page, STYLE_PLAIN,
			      group->name ? profile__text(page->profile, group->name) : "[none]",
			      format_size((double)group->bytes).text,
			      format_share(group->bytes, census->totals.bytes).text,
			      format_count(group->objects).text);
	}
	if (shown < groups->count)
		page__print(page, STYLE_FAINT, "  and %s more, with %s; --top shows them\n",
			    format_count(groups->count - shown).text,
			    format_size((double)rest).text);
}

static void print_types(struct page *page, const struct census *census)
{
	group_list types = { 0 };

	vec_for_each(type, &census->types)
		vec_push(&types, (struct group){ type->name, type->bytes, type->objects });
	if (types.count)
		print_groups(page, census, "type", &types, page->top ?: TYPES_SHOWN);
	vec_free(&types);
}

static int by_bytes(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->name, b->name);
}

static void print_grouped(struct page *page, const struct census *census, bool by_module)
{
	struct interner places = { .key_size = sizeof(uint32_t) };
	group_list groups = { 0 };
	bool is_named = false;

	vec_for_each(type, &census->types) {
		uint32_t name = by_module ? type->module : type->kind;
		size_t place = interner__add(&places, &name, sizeof(name), SIZE_MAX);
		struct group *group;

		if (place >= groups.count)
			vec_push(&groups, (struct group){ .name = name });
		group = &groups.items[place];
		group->bytes = saturating_add(group->bytes, type->bytes);
		group->objects = saturating_add(group->objects, type->objects);
		is_named |= name != STRING_NONE;
	}
	vec_sort(&groups, by_bytes);
	if (is_named)
		print_groups(page, census, by_module ? "module" : "kind", &groups,
			     page->top ?: GROUPS_SHOWN);
	interner__clear(&places);
	vec_free(&groups);
}

static int by_growth(const void *left, const void *right)
{
	const struct growth *a = left, *b = right;

	return COMPARE(b->last - b->first, a->last - a->first) ?: COMPARE(a->name, b->name);
}

/*
 * A point lists only its largest types. Any other had no more than the least of those, and no more
 * than they leave of the total.
 */
static void find_growth(const struct census *census, growth_list *grown)
{
	uint64_t unlisted = census->series.points.items[0].bytes, least = UINT64_MAX;
	struct hashmap at_first = { 0 };

	vec_for_each(share, &census->series.shares) {
		if (share->point)
			break;
		hashmap__insert(&at_first, share->name)->value = share->bytes;
		unlisted -= MIN(unlisted, share->bytes);
		least = MIN(least, share->bytes);
	}
	vec_for_each(type, &census->types) {
		const struct hashmap_entry *listed = hashmap__find(&at_first, type->name);
		struct growth growth = { type->name, listed ? listed->value : MIN(least, unlisted),
					 type->bytes, listed || !unlisted };

		if (growth.last > growth.first)
			vec_push(grown, growth);
	}
	vec_sort(grown, by_growth);
	hashmap__clear(&at_first);
}

static void print_growth(struct page *page, const struct census *census)
{
	size_t limit = page->top ?: GROWTH_SHOWN;
	growth_list grown = { 0 };

	find_growth(census, &grown);
	if (grown.count)
		page__columns(page, STYLE_FAINT, "type", "grew by", "first", "last");
	for (size_t i = 0; i < MIN(grown.count, limit); i++) {
		const struct growth *growth = &grown.items[i];
		char rise[64];

		snprintf(rise, sizeof(rise), "%s%s", growth->is_first_known ? "+" : "≥ ",
			 format_size((double)(growth->last - growth->first)).text);
		page__columns(
			page, STYLE_PLAIN, profile__text(page->profile, growth->name), rise,
			size_or_unknown(growth->is_first_known ? growth->first : CENSUS_UNKNOWN)
				.text,
			format_size((double)growth->last).text);
	}
	page__rest(page, grown.count, limit);
	if (!grown.count)
		page__print(page, STYLE_PLAIN, "  No type is known to have grown\n");
	vec_free(&grown);
}

static void print_series(struct page *page, const struct census *census)
{
	const struct census_series *series = &census->series;
	const struct census_point *first, *last;
	uint64_t longest_ns = 0;

	if (series->points.count < 2)
		return;
	first = series->points.items;
	last = vec_last(&series->points);
	vec_for_each(point, &series->points)
		longest_ns = MAX(longest_ns, point->held_ns);
	page__print(page, STYLE_PLAIN, "\n");
	page__print(page, STYLE_STRONG, "Over %s: from %s to %s",
		    format_duration((double)(last->time_ns - first->time_ns)).text,
		    format_size((double)first->bytes).text, format_size((double)last->bytes).text);
	page__print(page, STYLE_PLAIN, ", in %s censuses; the longest hold was %s\n",
		    format_count(series->points.count).text,
		    format_duration((double)longest_ns).text);
	print_growth(page, census);
}

static void print_caveats(struct page *page, const struct census *census)
{
	sentences caveats = { 0 };

	caveats__census(page->profile, census, &caveats);
	vec_for_each(caveat, &caveats) {
		page__print(page, STYLE_WARNING, "  %s", caveat->text);
		page__print(page, STYLE_PLAIN, "\n");
	}
	vec_free(&caveats);
}

void summary__census(struct page *page, const struct census *census)
{
	print_totals(page, census);
	print_caveats(page, census);
	print_series(page, census);
	print_types(page, census);
	print_grouped(page, census, false);
	print_grouped(page, census, true);
	summary__census_pages(page, census);
}
