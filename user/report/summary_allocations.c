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

/* The stacks that begin with the same few names above the allocator. */
struct top_site {
	struct site_names site;
	double bytes;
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

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->place, b->place);
}

/* Returns the sum of their bytes. */
static double find_sites(const struct page *page, struct site_iter iter, top_sites *sites)
{
	struct interner places = { .key_size = sizeof(struct site_names) };

	struct site site;
	double total = 0;

	while (site_iter__next(&iter, &site)) {
		struct top_site top = { .site = summary__site_names(page->profile, site.stack,
								    page->leaf_is_site) };

		top.place = interner__add(&places, &top.site, sizeof(top.site), SIZE_MAX);
		if (top.place >= sites->count)
			vec_push(sites, top);
		sites->items[top.place].bytes += site.weight.amount;
		total += site.weight.amount;
	}
	interner__clear(&places);
	vec_sort(sites, by_bytes);
	return total;
}

static void print_share(struct page *page, double bytes, double total, const char *per)
{
	char text[64];

	if (per)
		snprintf(text, sizeof(text), "+%s%s", format_rough_size(bytes).text, per);
	else
		snprintf(text, sizeof(text), bytes < SHARE_MIN * total ? "<1%%" : "%.0f%%",
			 bytes / total * 100);
	page__right(page, STYLE_STRONG, text, per ? RATE_WIDTH : SHARE_WIDTH);
	page__print(page, STYLE_PLAIN, "  ");
}

void summary__sites(struct page *page, struct site_iter iter, size_t limit, const char *per)
{
	size_t shown = 0, width = 0;
	top_sites sites = { 0 };
	double total = find_sites(page, iter, &sites);
	double rest = total;

	if (total <= 0)
		goto out;
	for (; shown < MIN(limit, sites.count); shown++) {
		if (shown && !page->top && sites.items[shown].bytes < SHARE_MIN * total)
			break;
		width = MAX(width, text_width(profile__text(page->profile,
							    sites.items[shown].site.names[0])));
	}
	width = MIN(width, FIRST_NAME_WIDTH_MAX);
	for (size_t i = 0; i < shown; i++) {
		const struct top_site *site = &sites.items[i];
		const char *name = profile__text(page->profile, site->site.names[0]);

		print_share(page, site->bytes, total, per);
		page__left(page, STYLE_PLAIN, name,
			   site->site.count > 1 ? width : MIN(width, text_width(name)));
		page__callers(page, site->site.names + 1, site->site.count - 1,
			      SUMMARY_WIDTH - (per ? RATE_WIDTH : SHARE_WIDTH) - 2 - width);
		page__print(page, STYLE_PLAIN, "\n");
		rest -= site->bytes;
	}
	if (shown < sites.count) {
		print_share(page, rest, total, per);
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
	page->estimated = true;
	if (heap->method == METHOD_PRELOAD && heap->bytes_high > heap->bytes && heap->bytes > 0) {
		page__print(page, STYLE_PLAIN,
			    "  Estimated from unbiased samples: within %s, 19 times in 20\n",
			    format_percent(round_to_digits(heap->bytes_high / heap->bytes - 1, 2))
				    .text);
		return;
	}
	page__print(page, STYLE_WARNING, "  Estimated");
	if (heap->windows)
		page__print(page, STYLE_WARNING, " from %s burst%s",
			    format_count(heap->windows).text, heap->windows == 1 ? "" : "s");
	if (isnan(heap->bytes) && heap->bytes_low > 0)
		page__print(page, STYLE_WARNING,
			    ": at least %s, but too little was seen for a total",
			    format_rough_size(heap->bytes_low).text);
	else if (isnan(heap->bytes))
		page__print(page, STYLE_WARNING, ": too little was seen for a total");
	else if (heap->bytes_low < heap->bytes_high)
		page__print(page, STYLE_WARNING, ": likely %s to %s",
			    format_rough_size(heap->bytes_low).text,
			    format_rough_size(heap->bytes_high).text);
	page__print(page, STYLE_PLAIN, "\n");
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
		else if (!heap->estimated && heap->objects < 0x1p63)
			page__print(page, STYLE_PLAIN, "%s object%s, ",
				    format_amount(heap->objects).text,
				    heap->objects == 1 ? "" : "s");
		page__print(page, STYLE_PLAIN, "%s sample%s)\n", format_count(heap->samples).text,
			    heap->samples == 1 ? "" : "s");
		if (heap->estimated || isnan(heap->bytes))
			print_estimate(page, heap);
		if (heap->estimated && !isnan(heap->bytes) && program->late_ns)
			page__print(page, STYLE_WARNING,
				    "  That leaves out what came before the probes were on\n");
		if (heap->method == METHOD_BURST)
			page__print(page, STYLE_WARNING,
				    "  Bursts can miss rare large blocks altogether\n");
		summary__sites(page, heap_profile__sites(heap),
			       page->top
				       ?: page->brief ? 5
						      : 10,
			       NULL);
		if (!page->brief)
			summary__types(page, heap_profile__sites(heap));
	}
}
