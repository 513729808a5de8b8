#include "digest/ranking.h"

#include "util/text.h"

/* A site with less than this is not worth a line. */
#define SHARE_MIN 0.005

struct group {
	struct site_names site;
	struct site_sum sum;
	size_t place;
};

struct groups {
	VEC(struct group) list; /* the largest first */
	struct site_sum whole;
};

uint32_t stack__caller(const struct profile *profile, uint32_t stack)
{
	while (stack && profile__leaf(profile, stack)->inlined)
		stack = profile__stack_at(profile, stack)->parent;
	return profile__stack_at(profile, stack)->parent;
}

uint32_t stack__above_allocator(const struct profile *profile, uint32_t stack)
{
	uint32_t caller = stack__caller(profile, stack);

	while (caller &&
	       text_starts_with(profile__text(profile, profile__leaf(profile, caller)->name),
				"operator new"))
		caller = profile__stack_at(profile, caller)->parent;
	return caller ?: stack;
}

struct site_names stack__site_names(const struct profile *profile, uint32_t stack,
				    enum metric metric)
{
	struct site_names site = { 0 };

	if (!metric__info(metric)->leaf_is_site)
		stack = stack__above_allocator(profile, stack);
	for (; stack && site.count < SITE_NAMES; stack = profile__stack_at(profile, stack)->parent)
		site.names[site.count++] = profile__leaf(profile, stack)->name;
	return site;
}

static int by_value(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return COMPARE(site_sum__value(&b->sum), site_sum__value(&a->sum))
		       ?: COMPARE(a->place, b->place);
}

/* By site, or with METRIC_DEFAULT, by type. */
static struct groups find_groups(const struct profile *profile, const struct heap_profile *heap,
				 enum metric metric)
{
	struct interner places = { .key_size = sizeof(struct site_names) };
	const struct metric_info *info = metric__info(metric);
	bool is_live = metric == METRIC_GROWTH || info->is_level;
	struct site_iter sites = is_live ? site_table__sites(&heap->live->tables[info->live_table])
					 : heap_profile__sites(heap);
	struct groups groups = { .whole.bias = is_live ? 0 : method_traits[heap->method].bias };
	struct site site;

	while (site_iter__next(&sites, &site)) {
		const struct frame *leaf = profile__leaf(profile, site.stack);
		struct group group = { .site = { { leaf->name }, 1 } };

		site_sum__add_site(&groups.whole, &site, false);
		if (metric)
			group.site = stack__site_names(profile, site.stack, metric);
		else if (!leaf->is_type)
			continue;
		group.place = interner__add(&places, &group.site, sizeof(group.site), SIZE_MAX);
		if (group.place >= groups.list.count)
			vec_push(&groups.list, group);
		site_sum__add_site(&groups.list.items[group.place].sum, &site, false);
	}
	interner__clear(&places);
	vec_sort(&groups.list, by_value);
	return groups;
}

static struct rank rank_of(const struct group *group, const struct site_sum *whole,
			   enum metric metric)
{
	const struct site_sum *sum = &group->sum;
	struct range share = site_sum__likely_share(sum, whole), rate;
	struct rank rank = { group->site, site_sum__value(sum), .share = share.value };

	if (metric != METRIC_GROWTH) {
		rank.figure = share.value < SHARE_MIN ? format_figure("<1%%")
						      : format_figure("%.0f%%", share.value * 100);
		rank.range = share__format_range(share);
		return rank;
	}
	/* A rate is not a part of a known total, so it has the error of its own samples. */
	rate = sum_range(sum->sampled, sum->variance, sum->heaviest, LIKELY_ERRORS);
	rank.figure = format_figure("+%s/min", format_rough_size(rank.value).text);
	if (sum->variance > 0)
		rank.range = format_figure("%s to %s", format_rough_size(rate.low).text,
					   format_rough_size(rate.high).text);
	return rank;
}

struct ranking rank_sites(const struct profile *profile, const struct heap_profile *heap,
			  enum metric metric, size_t limit, bool is_asked)
{
	struct groups groups = find_groups(profile, heap, metric);
	double total = site_sum__value(&groups.whole);
	struct ranking ranking = { .metric = metric };
	struct group rest = { 0 };

	for (size_t i = 0; i < groups.list.count && total > 0; i++) {
		const struct group *group = &groups.list.items[i];

		if (i < limit &&
		    (!i || is_asked || site_sum__value(&group->sum) >= SHARE_MIN * total)) {
			vec_push(&ranking.ranks, rank_of(group, &groups.whole, metric));
		} else {
			site_sum__add(&rest.sum, &group->sum);
			ranking.others++;
		}
	}
	ranking.rest = rank_of(&rest, &groups.whole, metric);
	vec_free(&groups.list);
	return ranking;
}

struct ranking rank_types(const struct profile *profile, const struct heap_profile *heap,
			  size_t limit)
{
	struct groups groups = find_groups(profile, heap, METRIC_DEFAULT);
	struct ranking ranking = { 0 };

	for (size_t i = 0; i < MIN(groups.list.count, limit); i++) {
		struct rank rank = rank_of(&groups.list.items[i], &groups.whole, METRIC_DEFAULT);

		if (rank.share >= SHARE_MIN)
			vec_push(&ranking.ranks, rank);
	}
	ranking.title = ranking.ranks.count ? xstrdup("By type:") : NULL;
	vec_free(&groups.list);
	return ranking;
}

void ranking__clear(struct ranking *ranking)
{
	free(ranking->title);
	vec_free(&ranking->ranks);
}
