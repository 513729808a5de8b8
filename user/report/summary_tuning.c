/* What a GC tuner asks of the pauses: how they crowd, what they copy and keep, and who starved. */
#include <math.h>

#include "profile/process.h"
#include "report/summary.h"
#include "util/clock.h"
#include "util/units.h"

/* A pause with less of its time on the CPU than this was mostly waiting. */
#define STARVED_SHARE 0.7

static void print_crowding(struct page *page, const struct process_profile *program)
{
	uint64_t traced_ns = process_profile__pauses_traced_ns(program, page->profile);
	struct crowding worst = process_profile__crowding(program);
	int shown = 0;

	for (int i = 0; i < CROWDING_WINDOWS; i++) {
		double window_ns = (double)crowding_windows_ns[i];

		if (!worst.stopped_ns[i] || crowding_windows_ns[i] > traced_ns)
			continue;
		page__print(page, STYLE_PLAIN, "%s %s of %s", shown++ ? "," : "  At worst",
			    format_percent((double)worst.stopped_ns[i] / window_ns).text,
			    format_duration(window_ns).text);
	}
	page__print(page, STYLE_PLAIN, "%s", shown ? "\n" : "");
}

static void print_work(struct page *page, const struct pause_profile *kind, const char *label)
{
	double count = (double)kind->lengths.count;
	const char *separator = ":";

	if (isnan(kind->copied_bytes) && isnan(kind->live_bytes) && isnan(kind->stop_ns) &&
	    isnan(kind->collected_objects))
		return;
	page__print(page, STYLE_PLAIN, "  %s", label);
	if (!isnan(kind->copied_bytes)) {
		page__print(page, STYLE_PLAIN, ": copied %s (%s each)",
			    format_size(kind->copied_bytes).text,
			    format_size(round(kind->copied_bytes / count)).text);
		separator = ",";
	}
	if (!isnan(kind->collected_objects)) {
		page__print(page, STYLE_PLAIN, "%s collected %s objects (%s each)", separator,
			    format_amount(kind->collected_objects).text,
			    format_amount(kind->collected_objects / count).text);
		separator = ",";
	}
	if (!isnan(kind->live_bytes)) {
		page__print(page, STYLE_PLAIN, "%s %s live after the last", separator,
			    format_size(kind->live_bytes).text);
		separator = ",";
	}
	if (!isnan(kind->stop_ns))
		page__print(page, STYLE_PLAIN, "%s %s each to stop the threads", separator,
			    format_duration(kind->stop_ns / count).text);
	page__print(page, STYLE_PLAIN, "\n");
}

void summary__tuning(struct page *page, const struct process_profile *program)
{
	print_crowding(page, program);
	vec_for_each(kind, &program->pauses) {
		if ((*kind)->is_gc && (*kind)->lengths.count)
			print_work(page, *kind, profile__text(page->profile, (*kind)->kind));
	}
	if (program->throttled_ns > 0)
		page__print(
			page, STYLE_WARNING,
			"  Its cgroup was throttled for %s: the CPU quota makes pauses longer\n",
			format_duration(program->throttled_ns).text);
}

void summary__pause_details(struct page *page, const struct pause_record *pause)
{
	const struct pause_details *details = &pause->details;
	bool waited = details->cpu_ns < STARVED_SHARE * (double)pause->length_ns;

	if (!isnan(details->cpu_ns))
		page__print(page, waited ? STYLE_WARNING : STYLE_FAINT, ", %s%s on the CPU",
			    waited ? "only " : "", format_duration(details->cpu_ns).text);
	if (details->throttled_ns > 0)
		page__print(page, STYLE_WARNING, ", cgroup throttled");
}
