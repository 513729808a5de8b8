/* The findings of a census: how much is live, what it is, what grew, and what wastes pages. */
#include "profile/census.h"
#include "digest/caveats.h"
#include "digest/findings.h"

#define TYPES_SHOWN 15
#define GROUPS_SHOWN 6
#define GROWTH_SHOWN 8
#define CLASSES_SHOWN 8
#define SPARSE_TYPES_SHOWN 5

/* A row of a table, before it is worded. */
struct entry {
	uint64_t bytes; /* that it is ranked by */
	uint64_t key;	/* its name, or the size of its objects */
	uint64_t count; /* of objects or pages */
	uint64_t whole; /* that the bytes are a part of */
	bool is_bound;	/* the bytes may be more */
};

typedef VEC(struct entry) entries;

struct builder {
	struct findings *findings;
	const struct profile *profile;
	const struct census *census;
};

static struct figure size_or_unknown(uint64_t bytes)
{
	return bytes == CENSUS_UNKNOWN ? (struct figure){ "unknown" } : format_size((double)bytes);
}

static struct figure format_share(uint64_t part, uint64_t whole)
{
	return format_percent(whole ? (double)part / (double)whole : 0);
}

static int by_bytes(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->key, b->key);
}

static struct table_row word_share(const struct profile *profile, const struct entry *entry)
{
	return (struct table_row){
		{ format_size((double)entry->bytes), format_share(entry->bytes, entry->whole),
		  format_count(entry->count) },
		xstrdup(entry->key ? profile__text(profile, (uint32_t)entry->key) : "[none]"),
	};
}

static struct table_row word_growth(const struct profile *profile, const struct entry *entry)
{
	return (struct table_row){
		{ format_figure("%s%s", entry->is_bound ? "≥ " : "+",
				format_size((double)entry->bytes).text),
		  size_or_unknown(entry->is_bound ? CENSUS_UNKNOWN : entry->whole - entry->bytes),
		  format_size((double)entry->whole) },
		xstrdup(profile__text(profile, (uint32_t)entry->key)),
	};
}

static struct table_row word_class(const struct profile *profile __attribute__((unused)),
				   const struct entry *entry)
{
	return (struct table_row){
		{ format_size((double)entry->bytes),
		  format_share(entry->whole - entry->bytes, entry->whole),
		  format_count(entry->count) },
		entry->key ? xasprintf("%s B", format_count(entry->key).text)
			   : xstrdup("mixed sizes"),
	};
}

/* Takes the entries, in their order. Returns the bytes of those that it leaves out. */
static uint64_t fill(const struct builder *builder, struct census_table *table, entries *all,
		     size_t usual,
		     struct table_row (*word)(const struct profile *, const struct entry *))
{
	uint64_t rest = 0;

	vec_for_each(entry, all) {
		if (table->rows.count < (builder->findings->top ?: usual))
			vec_push(&table->rows, word(builder->profile, entry));
		else
			rest = saturating_add(rest, entry->bytes);
	}
	table->others = all->count - table->rows.count;
	vec_free(all);
	return rest;
}

static void add_totals(const struct builder *builder)
{
	const struct census *census = builder->census;
	const struct census_totals *totals = &census->totals;
	struct finding *finding =
		findings__add(builder->findings, TOPIC_CENSUS,
			      census->includes_garbage ? "In use, garbage included" : "Live", NULL);
	sentences *list = &finding->qualifiers;

	finding->amount = format_size((double)totals->bytes);
	finding->detail = xasprintf("in %s", format_plural(totals->objects, "object").text);
	sentences__add(list, "Heap: %s   %s: %s   free: %s",
		       size_or_unknown(totals->heap_bytes).text,
		       census->includes_garbage ? "known garbage" : "garbage",
		       size_or_unknown(totals->garbage_bytes).text,
		       size_or_unknown(census__free_bytes(census)).text);
	if (census_or_zero(totals->fragmented_bytes) && census_or_zero(totals->heap_bytes))
		sentences__add(
			list,
			"Fragmentation: %s, %s of the heap, is lost on pages that hold something live",
			format_size((double)totals->fragmented_bytes).text,
			format_share(totals->fragmented_bytes, totals->heap_bytes).text);
	sentences__add(list, "The process was held for %s",
		       totals->held_ns == CENSUS_UNKNOWN
			       ? "an unknown time"
			       : format_duration((double)totals->held_ns).text);
	caveats__census(builder->profile, census, list);
}

/*
 * A point lists only its largest types. Any other had no more than the least of those, and no more
 * than they leave of the total.
 */
static void find_growth(const struct census *census, entries *grown)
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
		uint64_t first = listed ? listed->value : MIN(least, unlisted);

		if (type->bytes > first)
			vec_push(grown, (struct entry){ type->bytes - first, type->name,
							.whole = type->bytes,
							.is_bound = !listed && unlisted });
	}
	vec_sort(grown, by_bytes);
	hashmap__clear(&at_first);
}

static void add_series(const struct builder *builder)
{
	const struct census_series *series = &builder->census->series;
	const struct census_point *first = series->points.items, *last = vec_last(&series->points);
	struct figure span = format_duration((double)(last->time_ns - first->time_ns));
	struct finding *finding = findings__add(builder->findings, TOPIC_CENSUS,
						format_figure("Over %s", span.text).text, NULL);
	uint64_t longest_ns = 0;
	entries grown = { 0 };

	vec_for_each(point, &series->points)
		longest_ns = MAX(longest_ns, point->held_ns);
	finding->amount = format_figure("from %s to %s", format_size((double)first->bytes).text,
					format_size((double)last->bytes).text);
	finding->detail = xasprintf(", in %s censuses; the longest hold was %s",
				    format_count(series->points.count).text,
				    format_duration((double)longest_ns).text);
	find_growth(builder->census, &grown);
	if (!grown.count)
		sentences__add(&finding->remarks, "No type is known to have grown");
	finding->table =
		(struct census_table){ .headings = { "grew by", "first", "last", "type" } };
	fill(builder, &finding->table, &grown, GROWTH_SHOWN, word_growth);
}

/* By the name that each type has at that offset. */
static void add_groups(const struct builder *builder, const char *heading, size_t offset,
		       size_t usual)
{
	struct interner places = { .key_size = sizeof(uint32_t) };
	struct census_table table = { .headings = { "bytes", "share", "objects", heading } };
	entries groups = { 0 };
	bool is_named = false;

	vec_for_each(type, &builder->census->types) {
		uint32_t name = *(const uint32_t *)((const char *)type + offset);
		size_t place = interner__add(&places, &name, sizeof(name), SIZE_MAX);
		struct entry *group;

		if (place >= groups.count)
			vec_push(&groups, (struct entry){ .key = name,
							  .whole = builder->census->totals.bytes });
		group = &groups.items[place];
		group->bytes = saturating_add(group->bytes, type->bytes);
		group->count = saturating_add(group->count, type->objects);
		is_named |= name != STRING_NONE;
	}
	interner__clear(&places);
	/* The types have their order already. */
	if (offset != offsetof(struct census_type, name))
		vec_sort(&groups, by_bytes);
	if (is_named) {
		table.others_bytes =
			format_size((double)fill(builder, &table, &groups, usual, word_share));
		findings__add(builder->findings, TOPIC_CENSUS, "", NULL)->table = table;
	}
	vec_free(&groups);
}

static void describe_omitted(uint64_t count, const char *noun, sentences *list)
{
	if (census_or_zero(count))
		sentences__warn(list,
				"Too many to list: the map omits %s. Other figures count them.",
				format_plural(count, noun).text);
}

static void add_pages(const struct builder *builder)
{
	struct finding *finding = findings__add(builder->findings, TOPIC_PAGES, "Pages", NULL);
	const struct census *census = builder->census;
	const struct census_totals *totals = &census->totals;
	entries classes = { 0 };

	finding->amount = format_count(census->pages.count + census_or_zero(totals->omitted_pages));
	if (totals->sparse_pages != CENSUS_UNKNOWN)
		finding->detail = xasprintf(", of which %s nearly empty (at most %d%% in use)",
					    format_count(totals->sparse_pages).text,
					    100 / CENSUS_SPARSE_RATIO);
	describe_omitted(totals->omitted_pages, "page", &finding->qualifiers);
	describe_omitted(totals->omitted_slots, "slot", &finding->qualifiers);
	vec_for_each(class, &census->classes)
		vec_push(&classes,
			 (struct entry){ class->bytes - class->live_bytes, class->object_size,
					 class->pages, .whole = class->bytes });
	vec_sort(&classes, by_bytes);
	finding->table =
		(struct census_table){ .headings = { "unused", "in use", "pages", "size class" } };
	fill(builder, &finding->table, &classes, CLASSES_SHOWN, word_class);
}

static void add_sparse_types(const struct builder *builder)
{
	struct finding *finding;
	entries sparse = { 0 };
	uint64_t wasted = 0;

	vec_for_each(type, &builder->census->types) {
		if (!census_or_zero(type->sparse_bytes) || type->sparse_objects == CENSUS_UNKNOWN)
			continue;
		vec_push(&sparse, (struct entry){ type->sparse_bytes, type->name,
						  .count = type->sparse_objects });
		wasted = saturating_add(wasted, type->sparse_bytes);
	}
	if (!sparse.count)
		return;
	vec_for_each(row, &sparse)
		row->whole = wasted;
	vec_sort(&sparse, by_bytes);
	finding = findings__add(
		builder->findings, TOPIC_PAGES,
		format_figure("Nearly empty pages waste %s", format_size((double)wasted).text).text,
		NULL);
	finding->detail = xstrdup(", and these types keep them alive");
	finding->table =
		(struct census_table){ .headings = { "wasted", "share", "objects", "type" } };
	fill(builder, &finding->table, &sparse, SPARSE_TYPES_SHOWN, word_share);
}

void findings__of_census(struct findings *findings)
{
	struct builder builder = { findings, findings->scope->profile,
				   findings->scope->sum->census };

	add_totals(&builder);
	if (builder.census->series.points.count > 1)
		add_series(&builder);
	add_groups(&builder, "type", offsetof(struct census_type, name), TYPES_SHOWN);
	add_groups(&builder, "kind", offsetof(struct census_type, kind), GROUPS_SHOWN);
	add_groups(&builder, "module", offsetof(struct census_type, module), GROUPS_SHOWN);
	if (builder.census->has_pages) {
		add_pages(&builder);
		add_sparse_types(&builder);
	}
}
