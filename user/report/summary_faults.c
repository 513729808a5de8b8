/* The summary's section on new memory: how much was touched, how much stayed, and who did it. */
#include <math.h>

#include "report/summary.h"
#include "util/clock.h"
#include "util/units.h"

/* The kernel sums each CPU's pages in batches, so a smaller change may not even have that sign. */
#define GROWTH_MIN (1 << 20)
/* A smaller gap to the RSS is not worth explaining: the kernel's own count is no closer. */
#define GAP_MIN (4 << 20)
#define GAP_SHARE_MIN 0.1

static void print_rss(struct page *page, const struct fault_profile *faults)
{
	double growth = faults->rss_growth, gap = faults->touched.bytes - growth;

	if (isnan(growth)) {
		page__print(page, STYLE_PLAIN, "  The growth of anonymous RSS is not known.\n");
		return;
	}
	if (fabs(growth) < GROWTH_MIN)
		page__print(page, STYLE_PLAIN, "  Anonymous RSS hardly changed");
	else
		page__print(page, STYLE_PLAIN, "  Anonymous RSS %s by about %s",
			    growth < 0 ? "fell" : "grew", format_size(fabs(growth)).text);
	if (fabs(gap) > fmax(GAP_MIN, GAP_SHARE_MIN * faults->touched.bytes))
		page__print(page, STYLE_PLAIN, ": %s %s", format_size(fabs(gap)).text,
			    gap > 0 ? "was given back or swapped out"
				    : "has no stack, as when the kernel makes pages huge");
	page__print(page, STYLE_PLAIN, ".\n");
}

void summary__faults(struct page *page, const struct process_profile *program, double wall_ns)
{
	const struct heap_profile *touched;
	struct figure (*format)(double);
	const char *about;

	if (!program->faults)
		return;
	touched = &program->faults->touched;
	format = touched->estimated ? format_rough_size : format_size;
	about = touched->estimated ? "about " : "";
	page__print(page, STYLE_PLAIN, "\n");
	page__print(page, STYLE_STRONG, "New memory: %s%s touched", about,
		    format(touched->bytes).text);
	if (wall_ns > 0)
		page__print(page, STYLE_STRONG, ", %s/s",
			    format(touched->bytes / wall_ns * NS_PER_S).text);
	page__print(page, STYLE_PLAIN, " (%s%s page%s, %s sample%s)\n", about,
		    format_amount(touched->objects).text, touched->objects == 1 ? "" : "s",
		    format_count(touched->samples).text, touched->samples == 1 ? "" : "s");
	print_rss(page, program->faults);
	summary__doubts(page, program, touched);
	page->leaf_is_site = true;
	summary__sites(page, heap_profile__sites(touched), page->top ?: page->brief ? 5 : 10, NULL);
	page->leaf_is_site = false;
}
