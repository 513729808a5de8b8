/* The summary's table of what was allocated, for runtimes that name a block's type or size. */
#include "profile/sites.h"
#include "report/summary.h"
#include "util/hashmap.h"

#define TYPES_SHOWN 6
#define SHARE_MIN 0.005

struct type_share {
	uint32_t name;
	double bytes;
};

static int by_bytes(const void *left, const void *right)
{
	const struct type_share *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->name, b->name);
}

void summary__types(struct page *page, struct site_iter iter)
{
	VEC(struct type_share) types = { 0 };
	struct hashmap places = { 0 };
	struct site site;
	double total = 0;

	while (site_iter__next(&iter, &site)) {
		const struct frame *leaf = profile__leaf(page->profile, site.stack);
		struct hashmap_entry *place;

		total += site.weight.amount;
		if (!leaf->is_type)
			continue;
		place = hashmap__insert(&places, leaf->name);
		if (place->value && place->value <= types.count) {
			types.items[place->value - 1].bytes += site.weight.amount;
			continue;
		}
		vec_push(&types,
			 (struct type_share){ .name = leaf->name, .bytes = site.weight.amount });
		place->value = types.count;
	}
	vec_sort(&types, by_bytes);
	for (size_t i = 0; i < MIN(types.count, page->top ?: TYPES_SHOWN); i++) {
		double share = types.items[i].bytes / total;

		if (!(share >= SHARE_MIN))
			break;
		page__print(page, STYLE_PLAIN, "%s", i ? "" : "  By type:\n");
		page__print(page, STYLE_STRONG, "%5.0f%%", share * 100);
		page__print(page, STYLE_PLAIN, "  ");
		page__clipped(page, STYLE_PLAIN, profile__text(page->profile, types.items[i].name),
			      SUMMARY_WIDTH - 8);
		page__print(page, STYLE_PLAIN, "\n");
	}
	hashmap__clear(&places);
	vec_free(&types);
}
