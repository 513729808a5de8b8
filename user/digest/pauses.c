/* The findings on pauses: the time stopped, how pauses crowd, and what they copy and keep. */
#include <math.h>

#include "digest/findings.h"

char *pause_profile__label(const struct pause_profile *kind, const struct profile *profile)
{
	const char *name = profile__text(profile, kind->kind);

	vec_for_each(other, &kind->process->pauses) {
		if ((*other)->lengths.count && (*other)->runtime != kind->runtime &&
		    kind->runtime != kind->kind)
			return concat(profile__text(profile, kind->runtime), " ", name, NULL);
	}
	return xstrdup(name);
}

struct histogram process_profile__gc_lengths(const struct process_profile *process)
{
	struct histogram lengths = { 0 };

	vec_for_each(kind, &process->pauses) {
		if ((*kind)->is_gc)
			histogram__merge(&lengths, &(*kind)->lengths);
	}
	return lengths;
}

static bool has_stops(const struct process_profile *process, bool is_gc)
{
	vec_for_each(kind, &process->pauses) {
		if ((*kind)->is_gc == is_gc && (*kind)->lengths.count)
			return true;
	}
	return false;
}

static void describe_worst_stops(struct worst_stops worst, double traced_ns, sentences *list)
{
	int shown = 0;

	for (int i = 0; i < WORST_STOP_WINDOWS; i++) {
		double window_ns = (double)worst_stop_windows_ns[i];

		if (!worst.stopped_ns[i] || window_ns > traced_ns)
			continue;
		if (!shown)
			sentences__add(list, "At worst");
		sentences__extend(list, "%s %s of %s", shown++ ? "," : "",
				  format_percent((double)worst.stopped_ns[i] / window_ns).text,
				  format_duration(window_ns).text);
	}
}

static void describe_work(const struct pause_profile *kind, const char *name, sentences *list)
{
	double count = (double)kind->lengths.count;
	int shown = 0;

	if (isnan(kind->copied_bytes) && isnan(kind->live_bytes) && isnan(kind->stop_ns) &&
	    isnan(kind->collected_objects))
		return;
	sentences__add(list, "%s:", name);
	if (!isnan(kind->copied_bytes))
		sentences__extend(list, "%s copied %s (%s each)", shown++ ? "," : "",
				  format_size(kind->copied_bytes).text,
				  format_size(round(kind->copied_bytes / count)).text);
	if (!isnan(kind->collected_objects))
		sentences__extend(list, "%s collected %s objects (%s each)", shown++ ? "," : "",
				  format_amount(kind->collected_objects).text,
				  format_amount(kind->collected_objects / count).text);
	if (!isnan(kind->live_bytes))
		sentences__extend(list, "%s %s live after the last", shown++ ? "," : "",
				  format_size(kind->live_bytes).text);
	if (!isnan(kind->stop_ns))
		sentences__extend(list, "%s %s each to stop the threads", shown ? "," : "",
				  format_duration(kind->stop_ns / count).text);
}

static void describe_pauses(const struct scope *scope, struct finding *finding)
{
	const struct process_profile *sum = scope->sum;
	double traced_ns = (double)process_profile__pauses_traced_ns(sum, scope->profile);
	double stopped_ns = (double)sum->stopped_ns;
	bool lacks_some = sum->has_unseen_pauses || scope->profile->lost.pauses;

	finding->amount = format_figure("%s%s stopped", lacks_some ? "at least " : "",
					format_duration(stopped_ns).text);
	if (traced_ns >= stopped_ns && traced_ns > 0)
		finding->rate =
			format_figure("%s of %s time", format_percent(stopped_ns / traced_ns).text,
				      sum->instances > 1 ? "their" : "the");
	finding->rate_mark = lacks_some ? "≥ " : NULL;
	if (sum->has_unseen_pauses)
		sentences__warn(
			&finding->qualifiers,
			"Some pauses are missing: counts, totals and maxima are lower bounds");
	describe_worst_stops(process_profile__worst_stops(sum), traced_ns, &finding->remarks);
	vec_for_each(kind, &sum->pauses) {
		if ((*kind)->is_gc && (*kind)->lengths.count)
			describe_work(*kind, profile__text(scope->profile, (*kind)->kind),
				      &finding->remarks);
	}
}

void findings__add_pauses(struct findings *findings)
{
	const struct process_profile *sum = findings->scope->sum;

	if (has_stops(sum, true))
		describe_pauses(findings->scope,
				findings__add(findings, TOPIC_PAUSES, "Pauses", NULL));
	else if (sum->has_unseen_pauses || (sum->pauses_traced_ns && sum->pauses.count))
		findings__add(findings, TOPIC_PAUSES, "Pauses", NULL)->amount = format_figure(
			sum->has_unseen_pauses ? "unknown"
					       : "none seen in this stretch of the trace");
	if (has_stops(sum, false))
		findings__add(findings, TOPIC_OTHER_STOPS, "Other stops, not for GC:", NULL);
}
