/* The findings on each heap whose blocks were followed: what is kept, and for how long. */
#include "profile/live.h"
#include "digest/findings.h"

#define SITES_SHOWN 6
#define PEAK_SITES_SHOWN 3
/* A peak that is within this of the end has nothing to add. */
#define NOTABLE_PEAK 1.2
#define ERRORS_IN_RANGE 2

static struct figure format_level(const struct live_profile *live, double bytes)
{
	if (live->bytes_error > 0)
		return format_figure("about %s", format_rough_size(bytes).text);
	return format_size(bytes);
}

static struct figure format_samples(const struct site_table *table)
{
	return format_plural(site_iter__sum(site_table__sites(table), false).samples, "sample");
}

static struct figure format_basis(const struct live_profile *live)
{
	if (live->bytes_error > 0)
		return format_figure("(± %s, %s)",
				     format_rough_size(ERRORS_IN_RANGE * live->bytes_error).text,
				     format_samples(&live->tables[LIVE_NOW]).text);
	return format_figure("in %s block%s", format_amount(live->objects).text,
			     live->objects == 1 ? "" : "s");
}

static struct ranking rank_peak(const struct findings *findings, const struct heap_profile *heap)
{
	const struct live_profile *live = heap->live;
	const struct site_table *sites = &live->tables[LIVE_AT_PEAK];
	struct ranking ranking = rank_sites(findings->scope->profile, heap, METRIC_PEAK_BYTES,
					    PEAK_SITES_SHOWN, findings->top);
	bool is_sampled = live->bytes_error > 0;

	ranking.title =
		xasprintf("At the peak%s: %s%s%s",
			  findings->scope->sum->instances > 1 ? " of each process" : "",
			  format_level(live, live->peak_bytes).text, is_sampled ? ", from " : "",
			  is_sampled ? format_samples(sites).text : "");
	return ranking;
}

static void describe_lifetimes(const struct live_profile *live, sentences *list)
{
	double churn = 0, freed = 0;

	for (int i = 0; i < LIFETIME_CLASSES; i++) {
		churn += i < FIRST_LONG_LIFETIME ? live->freed_bytes[i] : 0;
		freed += live->freed_bytes[i];
	}
	if (freed <= 0)
		return;
	sentences__add(
		list,
		"Lifetimes: %s%s of the bytes were freed within %s, %s later, and %s are live",
		live->bytes_error > 0 ? "about " : "",
		format_percent(churn / (freed + live->bytes)).text,
		format_duration(live_lifetime_bound_ns(FIRST_LONG_LIFETIME - 1)).text,
		format_percent((freed - churn) / (freed + live->bytes)).text,
		format_percent(live->bytes / (freed + live->bytes)).text);
}

static void add_heap(struct findings *findings, const struct heap_profile *heap)
{
	struct finding *finding = findings__add(findings, TOPIC_LIVE, "Still allocated", heap);
	const struct profile *profile = findings->scope->profile;
	const struct live_profile *live = heap->live;
	uint64_t followed_ns = live->given_up_ns - MIN(live->given_up_ns, profile->start_ns);

	finding->amount = format_level(live, live->bytes);
	finding->detail = xasprintf("%s on the %s heap, of what was allocated while tracing",
				    format_basis(live).text, profile__text(profile, heap->runtime));
	if (live->given_up_ns)
		sentences__warn(&finding->qualifiers,
				"As of %s into the trace, when following stopped",
				format_duration((double)followed_ns).text);
	else if (live->unfollowed_bytes > 0)
		sentences__warn(&finding->qualifiers, "Blocks of %s more could not be followed",
				format_rough_size(live->unfollowed_bytes).text);
	findings__rank(findings, finding, METRIC_LIVE_BYTES, SITES_SHOWN);
	if (live->peak_bytes > NOTABLE_PEAK * live->bytes && !findings->is_brief)
		vec_push(&finding->rankings, rank_peak(findings, heap));
	describe_lifetimes(live, &finding->remarks);
}

void findings__add_live(struct findings *findings)
{
	vec_for_each(heap, &findings->scope->sum->heaps) {
		if ((*heap)->live && heap_profile__saw_anything(*heap))
			add_heap(findings, *heap);
	}
}
