/*
 * The summary's section on allocations: for each heap, how much, how it is known, and from
 * where.
 */
#include <math.h>

#include "profile/sites.h"
#include "report/summary.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/units.h"

#define FIRST_NAME_WIDTH_MAX 44
#define SHARE_WIDTH 6
#define RATE_WIDTH 15
/* A site with less than this is not worth a line. */
#define SHARE_MIN 0.005
/* Samples that are worth less than this part of their number say so. */
#define NOTABLE_WORTH 0.67
/* Two digits would blur a range whose ends are closer than this. */
#define NARROW_RANGE 1.5
/* A phase that no window met has under 3 windows' worth of the time, at up to 3 times the rate. */
#define UNMET_WINDOWS 9.0

/* The stacks that begin with the same few names above the allocator. */
struct top_site {
	struct site_names site;
	struct site_sum sum;
	size_t place;
};

typedef VEC(struct top_site) top_sites;

static bool is_wrapper(const struct profile *profile, uint32_t stack)
{
	static const char prefix[] = "operator new";

	return !strncmp(profile__text(profile, profile__leaf(profile, stack)->name), prefix,
			strlen(prefix));
}

struct site_names summary__site_names(const struct profile *profile, uint32_t stack, bool with_leaf)
{
	uint32_t caller = with_leaf ? STACK_NONE : summary__caller(profile, stack);
	struct site_names site = { 0 };

	while (caller && is_wrapper(profile, caller))
		caller = profile__stack_at(profile, caller)->parent;
	for (stack = caller ? caller : stack; stack && site.count < SITE_NAMES;
	     stack = profile__stack_at(profile, stack)->parent)
		site.names[site.count++] = profile__leaf(profile, stack)->name;
	return site;
}

static int by_bytes(const void *left, const void *right)
{
	const struct top_site *a = left, *b = right;

	return COMPARE(site_sum__value(&b->sum), site_sum__value(&a->sum))
		       ?: COMPARE(a->place, b->place);
}

/* Returns their sum. */
static struct site_sum find_sites(const struct page *page, struct site_iter iter, top_sites *sites)
{
	struct interner places = { .key_size = sizeof(struct site_names) };
	struct site_sum whole = { 0 };
	struct site site;

	while (site_iter__next(&iter, &site)) {
		struct top_site top = { .site = summary__site_names(page->profile, site.stack,
								    page->leaf_is_site) };

		top.place = interner__add(&places, &top.site, sizeof(top.site), SIZE_MAX);
		if (top.place >= sites->count)
			vec_push(sites, top);
		site_sum__add_site(&sites->items[top.place].sum, &site, false);
		site_sum__add_site(&whole, &site, false);
	}
	interner__clear(&places);
	vec_sort(sites, by_bytes);
	return whole;
}

/* What the lines of one list of sites share. */
struct site_list {
	struct site_sum whole;
	const char *per;
	size_t range_width;
};

/* A rate is not a part of a known total, so it has the error of its own samples. */
static struct figure rate_range(const struct site_sum *part)
{
	struct range rate = sum_range(part->sampled, part->variance, part->heaviest, LIKELY_ERRORS);
	struct figure figure = { "" };

	if (part->variance > 0)
		snprintf(figure.text, sizeof(figure.text), "%.20s to %.20s",
			 format_rough_size(rate.low).text, format_rough_size(rate.high).text);
	return figure;
}

static void make_room(struct site_list *list, const struct site_sum *part)
{
	size_t width = share_range_width(site_sum__likely_share(part, &list->whole));

	if (list->per)
		width = part->variance > 0 ? 2 + text_width(rate_range(part).text) : 0;
	list->range_width = MAX(list->range_width, width);
}

static void print_share(struct page *page, const struct site_list *list,
			const struct site_sum *part)
{
	struct range share = site_sum__likely_share(part, &list->whole);
	char text[64];

	if (list->per) {
		snprintf(text, sizeof(text), "+%s%s", format_rough_size(site_sum__value(part)).text,
			 list->per);
		page__right(page, STYLE_STRONG, text, RATE_WIDTH);
		page__right(page, STYLE_FAINT, rate_range(part).text, list->range_width);
	} else {
		snprintf(text, sizeof(text), share.value < SHARE_MIN ? "<1%%" : "%.0f%%",
			 share.value * 100);
		page__right(page, STYLE_STRONG, text, SHARE_WIDTH);
		page__range(page, share, list->range_width);
	}
	page__print(page, STYLE_PLAIN, "  ");
}

void summary__sites(struct page *page, struct site_iter iter, size_t limit, const char *per)
{
	top_sites sites = { 0 };
	struct site_list list = { find_sites(page, iter, &sites), per, 0 };
	double total = site_sum__value(&list.whole);
	size_t shown = 0, width = 0;
	struct site_sum rest = { 0 };

	if (total <= 0)
		goto out;
	for (; shown < MIN(limit, sites.count); shown++) {
		const struct top_site *site = &sites.items[shown];

		if (shown && !page->top && site_sum__value(&site->sum) < SHARE_MIN * total)
			break;
		width = MAX(width, text_width(profile__text(page->profile, site->site.names[0])));
		make_room(&list, &site->sum);
	}
	for (size_t i = shown; i < sites.count; i++)
		site_sum__add(&rest, &sites.items[i].sum);
	make_room(&list, &rest);
	width = MIN(width, FIRST_NAME_WIDTH_MAX);
	for (size_t i = 0; i < shown; i++) {
		const struct top_site *site = &sites.items[i];
		const char *name = profile__text(page->profile, site->site.names[0]);
		size_t used = (per ? RATE_WIDTH : SHARE_WIDTH) + list.range_width + 2 + width;

		print_share(page, &list, &site->sum);
		page__left(page, STYLE_PLAIN, name,
			   site->site.count > 1 ? width : MIN(width, text_width(name)));
		page__callers(page, site->site.names + 1, site->site.count - 1,
			      SUMMARY_WIDTH - MIN(used, SUMMARY_WIDTH));
		page__print(page, STYLE_PLAIN, "\n");
	}
	if (shown < sites.count) {
		print_share(page, &list, &rest);
		page__print(page, STYLE_FAINT, "%s other site%s",
			    format_count(sites.count - shown).text,
			    sites.count - shown == 1 ? "" : "s");
		page__print(page, STYLE_PLAIN, "\n");
	}
out:
	vec_free(&sites);
}

static void print_amount(struct page *page, const struct heap_profile *heap, double wall_ns,
			 bool joined_late)
{
	struct figure (*format)(double) = heap->estimated ? format_rough_size : format_size;
	const char *about = heap->estimated ? "about " : joined_late ? "at least " : "";
	const char *missing = heap->estimated && joined_late ? " or more" : "";

	if (isnan(heap->bytes)) {
		page__print(page, STYLE_STRONG, "Allocations: total unknown");
		return;
	}
	page__print(page, STYLE_STRONG, "Allocations: %s%s%s", about, format(heap->bytes).text,
		    missing);
	if (wall_ns > 0)
		page__print(page, STYLE_STRONG, ", %s/s",
			    format(heap->bytes / wall_ns * NS_PER_S).text);
}

static void print_estimate(struct page *page, const struct heap_profile *heap)
{
	struct range total = heap_profile__total(heap);
	double above = total.high - total.value, below = total.value - total.low;
	struct figure (*format)(double) =
		total.high < NARROW_RANGE * total.low ? format_size : format_rough_size;

	if (heap->method == METHOD_PRELOAD && fabs(above - below) < 0.1 * above) {
		page__print(
			page, STYLE_PLAIN,
			"  Estimated from unbiased samples: within %s, 19 times in 20\n",
			format_percent(round_to_digits(fmax(above, below) / total.value, 2)).text);
		return;
	}
	if (!heap->windows && total.low == total.high)
		return;
	page__print(page, STYLE_WARNING, "  Estimated");
	if (heap->windows)
		page__print(page, STYLE_WARNING, " from %s burst%s",
			    format_count(heap->windows).text, heap->windows == 1 ? "" : "s");
	if (total.low < total.high)
		page__print(page, STYLE_WARNING, ": likely %s to %s", format(total.low).text,
			    format(total.high).text);
	else if (isnan(total.high))
		page__print(page, STYLE_WARNING, ": at least %s, and maybe far more",
			    format(total.low).text);
	page__print(page, STYLE_PLAIN, "\n");
}

void summary__doubts(struct page *page, const struct process_profile *program,
		     const struct heap_profile *heap)
{
	sentences caveats = { 0 };

	if (heap->estimated && !isnan(heap->bytes)) {
		print_estimate(page, heap);
		if (program->late_ns)
			sentences__add(&caveats,
				       "That leaves out what came before the probes were on.");
	}
	caveats__heap(page->profile, program, heap, &caveats);
	if (heap->windows)
		sentences__add(
			&caveats,
			"A site that no burst met may have up to %.0f%% of the bytes, or more in rare large blocks.",
			ceil(100 * UNMET_WINDOWS / (UNMET_WINDOWS + (double)heap->windows)));
	page__caveats(page, "  ", &caveats);
}

/* Samples that stand only for themselves have no error, however unequal they are. */
static void print_samples(struct page *page, const struct heap_profile *heap)
{
	page__print(page, STYLE_PLAIN, "%s sample%s", format_count(heap->samples).text,
		    heap->samples == 1 ? "" : "s");
	if (heap->effective_samples > 0 &&
	    heap->effective_samples < NOTABLE_WORTH * (double)heap->samples &&
	    site_iter__sampled(heap_profile__sites(heap)).variance > 0)
		page__print(page, STYLE_PLAIN, ", %s effective",
			    format_amount(heap->effective_samples).text);
}

bool heap_profile__saw_anything(const struct heap_profile *heap)
{
	/* An unknown total may hide anything, and is not passed over as if it were 0. */
	return heap->bytes != 0 || heap->objects > 0 || heap->samples;
}

void summary__allocations(struct page *page, const struct process_profile *program, double wall_ns)
{
	vec_for_each(entry, &program->heaps) {
		const struct heap_profile *heap = *entry;

		if (!heap_profile__saw_anything(heap))
			continue;
		page__print(page, STYLE_PLAIN, "\n");
		print_amount(page, heap, wall_ns, program->late_ns > 0);
		page__print(page, STYLE_PLAIN, " on the %s heap (%s, ",
			    profile__text(page->profile, heap->runtime), method_name(heap->method));
		if (heap->method == METHOD_REFILL && heap->objects < 0x1p62)
			page__print(page, STYLE_PLAIN, "about %s objects, ",
				    format_amount(round_to_digits(heap->objects, 2)).text);
		else if (!heap->estimated && !isnan(heap->bytes) && heap->objects < 0x1p63)
			page__print(page, STYLE_PLAIN, "%s object%s, ",
				    format_amount(heap->objects).text,
				    heap->objects == 1 ? "" : "s");
		print_samples(page, heap);
		page__print(page, STYLE_PLAIN, ")\n");
		summary__doubts(page, program, heap);
		summary__sites(page, heap_profile__sites(heap),
			       page->top
				       ?: page->brief ? 5
						      : 10,
			       NULL);
		if (!page->brief)
			summary__types(page, heap_profile__sites(heap));
	}
}
