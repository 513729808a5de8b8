/*
 * The summary's section on the live heap: what leaks, what is kept, and what that leaves
 * unexplained.
 */
#include <math.h>

#include "profile/live_verdict.h"
#include "profile/share.h"
#include "report/summary.h"
#include "util/units.h"

/* A peak that is within this of the end has nothing to add. */
#define NOTABLE_PEAK 1.2
#define ERRORS_IN_RANGE 2

static struct figure live_size(const struct live_profile *live, double bytes)
{
	return live->bytes_error > 0 ? format_rough_size(bytes) : format_size(bytes);
}

static void print_samples(struct page *page, const struct live_profile *live, enum live_table table)
{
	uint64_t samples = site_iter__sum(site_table__sites(&live->tables[table]), false).samples;

	page__print(page, STYLE_PLAIN, "%s sample%s", format_count(samples).text,
		    samples == 1 ? "" : "s");
}

static void print_peak(struct page *page, const struct live_profile *live, bool of_each)
{
	page__print(page, STYLE_PLAIN, "  At the peak%s: %s%s", of_each ? " of each process" : "",
		    live->bytes_error > 0 ? "about " : "", live_size(live, live->peak_bytes).text);
	if (live->bytes_error > 0) {
		page__print(page, STYLE_PLAIN, ", from ");
		print_samples(page, live, LIVE_AT_PEAK);
	}
	page__print(page, STYLE_PLAIN, "\n");
	summary__sites(page, site_table__sites(&live->tables[LIVE_AT_PEAK]), 3, NULL);
}

static void print_level(struct page *page, const struct heap_profile *heap)
{
	const struct live_profile *live = heap->live;

	page__print(page, STYLE_PLAIN, "\n");
	page__print(page, STYLE_STRONG, "Still allocated: %s%s",
		    live->bytes_error > 0 ? "about " : "", live_size(live, live->bytes).text);
	if (live->bytes_error > 0) {
		page__print(page, STYLE_PLAIN, " (± %s, ",
			    format_rough_size(ERRORS_IN_RANGE * live->bytes_error).text);
		print_samples(page, live, LIVE_NOW);
		page__print(page, STYLE_PLAIN, ")");
	} else {
		page__print(page, STYLE_PLAIN, " in %s block%s", format_amount(live->objects).text,
			    live->objects == 1 ? "" : "s");
	}
	page__print(page, STYLE_PLAIN, " on the %s heap, of what was allocated while tracing\n",
		    profile__text(page->profile, heap->runtime));
	if (live->given_up_ns)
		page__print(
			page, STYLE_WARNING, "  As of %s into the trace, when following stopped",
			format_duration((double)(live->given_up_ns -
						 MIN(live->given_up_ns, page->profile->start_ns)))
				.text);
	else if (live->unfollowed_bytes > 0)
		page__print(page, STYLE_WARNING, "  Blocks of %s more could not be followed",
			    format_rough_size(live->unfollowed_bytes).text);
	if (live->given_up_ns || live->unfollowed_bytes > 0)
		page__print(page, STYLE_PLAIN, "\n");
	summary__sites(page, site_table__sites(&live->tables[LIVE_NOW]),
		       page->top
			       ?: page->brief ? 3
					      : 6,
		       NULL);
}

static void print_lifetimes(struct page *page, const struct live_profile *live)
{
	double churn = 0, freed = 0;

	for (int class = 0; class < LIFETIME_CLASSES; class ++) {
		churn += class < FIRST_LONG_LIFETIME ? live->freed_bytes[class] : 0;
		freed += live->freed_bytes[class];
	}
	if (freed <= 0)
		return;
	page__print(
		page, STYLE_PLAIN,
		"  Lifetimes: %s%s of the bytes were freed within %s, %s later, and %s are live\n",
		live->bytes_error > 0 ? "about " : "",
		format_percent(churn / (freed + live->bytes)).text,
		format_duration(live_lifetime_bound_ns(FIRST_LONG_LIFETIME - 1)).text,
		format_percent((freed - churn) / (freed + live->bytes)).text,
		format_percent(live->bytes / (freed + live->bytes)).text);
}

static void print_verdict(struct page *page, const struct heap_profile *heap,
			  const struct process_profile *program)
{
	char *verdict = heap_profile__live_verdict(heap, program, page->profile);

	if (!verdict)
		return;
	page__print(page, heap->live->verdict == LIVE_CLEAR ? STYLE_PLAIN : STYLE_WARNING, "  %s",
		    verdict);
	page__print(page, STYLE_PLAIN, "\n");
	free(verdict);
}

static void print_memory(struct page *page, const struct process_profile *program, double tracked)
{
	const struct memory_use *memory = &program->memory;
	double growth = memory->last_rss - memory->first_rss;

	if (!(memory->last_rss > 0))
		return;
	page__print(page, STYLE_PLAIN, "  RSS: %s, %s %s", format_size(memory->last_rss).text,
		    growth < 0 ? "down" : "up", format_size(fabs(growth)).text);
	if (growth > tracked)
		page__print(page, STYLE_PLAIN, ", of which live blocks leave %s unexplained",
			    format_rough_size(growth - tracked).text);
	if (memory->limit > 0)
		page__print(page, STYLE_PLAIN, "; the cgroup's limit is %s",
			    format_size(memory->limit).text);
	page__print(page, STYLE_FAINT, " (as last read; it is read every 0.1 s)");
	page__print(page, STYLE_PLAIN, "\n");
}

void summary__leaks(struct page *page, const struct process_profile *program)
{
	vec_for_each(heap, &program->heaps) {
		const struct live_profile *live = (*heap)->live;

		if (!live || !live->tables[LIVE_GROWTH].weights.count)
			continue;
		page__print(page, STYLE_PLAIN, "\n");
		page__print(page, STYLE_STRONG, "Suspected leaks:");
		page__print(page, STYLE_PLAIN, " live bytes keep rising on the %s heap\n",
			    profile__text(page->profile, (*heap)->runtime));
		summary__sites(page, site_table__sites(&live->tables[LIVE_GROWTH]), page->top ?: 5,
			       "/min");
	}
}

void summary__live(struct page *page, const struct process_profile *program)
{
	double tracked = NAN;

	vec_for_each(heap, &program->heaps) {
		const struct live_profile *live = (*heap)->live;

		if (!live || !heap_profile__saw_anything(*heap))
			continue;
		tracked = fmax(tracked, 0) + live->bytes;
		print_level(page, *heap);
		if (live->peak_bytes > NOTABLE_PEAK * live->bytes && !page->brief)
			print_peak(page, live, program->instances > 1);
		print_lifetimes(page, live);
		print_verdict(page, *heap, program);
	}
	if (!isnan(tracked))
		print_memory(page, program, tracked);
}
