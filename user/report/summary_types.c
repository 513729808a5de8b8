/* The summary's table of what was allocated, for runtimes that name a block's type or size. */
#include "profile/sites.h"
#include "report/summary.h"
#include "util/hashmap.h"

#define TYPES_SHOWN 6
#define SHARE_MIN 0.005

struct type_share {
	uint32_t name;
	struct site_sum sum;
};

static int by_bytes(const void *left, const void *right)
{
	const struct type_share *a = left, *b = right;

	return COMPARE(b->sum.sampled, a->sum.sampled) ?: COMPARE(a->name, b->name);
}

void summary__types(struct page *page, struct site_iter iter)
{
	VEC(struct type_share) types = { 0 };
	struct hashmap places = { 0 };
	struct site site;
	struct site_sum whole = { 0 };
	size_t shown = 0, width = 0;

	while (site_iter__next(&iter, &site)) {
		const struct frame *leaf = profile__leaf(page->profile, site.stack);
		struct hashmap_entry *place;

		site_sum__add_site(&whole, &site, false);
		if (!leaf->is_type)
			continue;
		place = hashmap__insert(&places, leaf->name);
		if (!place->value) {
			vec_push(&types, (struct type_share){ .name = leaf->name });
			place->value = types.count;
		}
		if (place->value <= types.count)
			site_sum__add_site(&types.items[place->value - 1].sum, &site, false);
	}
	vec_sort(&types, by_bytes);
	for (; shown < MIN(types.count, page->top ?: TYPES_SHOWN); shown++) {
		struct range share = site_sum__likely_share(&types.items[shown].sum, &whole);

		if (!(share.value >= SHARE_MIN))
			break;
		width = MAX(width, share_range_width(share));
	}
	for (size_t i = 0; i < shown; i++) {
		struct range share = site_sum__likely_share(&types.items[i].sum, &whole);

		page__print(page, STYLE_PLAIN, "%s", i ? "" : "  By type:\n");
		page__print(page, STYLE_STRONG, "%5.0f%%", share.value * 100);
		page__range(page, share, width);
		page__print(page, STYLE_PLAIN, "  ");
		page__clipped(page, STYLE_PLAIN, profile__text(page->profile, types.items[i].name),
			      SUMMARY_WIDTH - 8 - width);
		page__print(page, STYLE_PLAIN, "\n");
	}
	hashmap__clear(&places);
	vec_free(&types);
}
