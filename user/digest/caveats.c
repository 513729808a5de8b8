#include "digest/caveats.h"

#include <math.h>

#include "profile/censuses.h"
#include "profile/live.h"
#include "profile/share.h"
#include "util/units.h"

/* Below this share of one core, a cost relative to the target's own CPU only misleads. */
#define NEARLY_IDLE 0.05
#define OVER_BUDGET 1.25
/* Of the whole cost, as in a short trace. */
#define NOTABLE_START 0.25
#define HEAPS_DESCRIBED 3
#define ONLY_A_CENSUS "This is a census, which knows only live bytes and live objects."

static const struct {
	size_t offset;
	const char *one;
	const char *many;
	const char *consequence;
} loss_words[] = {
	{ offsetof(struct losses, pauses), "pause was", "pauses were",
	  "lost: pause counts and times are too low" },
	{ offsetof(struct losses, samples), "sample was", "samples were",
	  "lost, coming too fast to read: a larger --interval takes fewer" },
	{ offsetof(struct losses, truncated_stacks), "stack stops", "stacks stop",
	  "short of the thread's root: see " TRUNCATED_FRAME_NAME },
	{ offsetof(struct losses, frees), "free was", "frees were",
	  "lost: their blocks may wrongly seem live" },
	{ offsetof(struct losses, overflowed_samples), "sample is", "samples are",
	  "under [too many stacks], as the table overflowed; totals are still right" },
	{ offsetof(struct losses, impossible_requests), "request was", "requests were",
	  "for more memory than the machine has, and not counted" },
	{ offsetof(struct losses, late_processes), "process was", "processes were",
	  "caught late: what came before the probes is missing" },
	{ offsetof(struct losses, missed_processes), "process was", "processes were",
	  "missed, ending before the probes were on" },
	{ offsetof(struct losses, process_events), "fork, exec or library load was",
	  "forks, execs or library loads were",
	  "lost: a process may be missing, or a frame misnamed" },
	{ offsetof(struct losses, names), "name is", "names are",
	  "shown as [too many names], as the table overflowed" },
	{ offsetof(struct losses, notes), "more note was", "more notes were", "left out" },
	{ offsetof(struct losses, blind_spots), "blind spot was", "blind spots were",
	  "found: the notes say what the figures leave out" },
};
_Static_assert(ARRAY_SIZE(loss_words) == sizeof(struct losses) / sizeof(uint64_t),
	       "each loss needs its words");

static void describe_losses(const struct profile *profile, sentences *list)
{
	caveats__gaps(profile, list);
	for (size_t i = 0; i < ARRAY_SIZE(loss_words); i++) {
		uint64_t count = *counter_at(&profile->lost, loss_words[i].offset);

		if (count)
			sentences__warn(list, "%s %s %s.", format_count(count).text,
					count == 1 ? loss_words[i].one : loss_words[i].many,
					loss_words[i].consequence);
	}
}

void caveats__more_notes(size_t count, sentences *list)
{
	if (count)
		sentences__warn(
			list,
			"The recording has %s more like these; `gctrace report --pid` shows those of one process.",
			format_count(count).text);
}

void caveats__notes(const struct profile *profile, sentences *list)
{
	diagnostic_refs shown = { 0 };
	size_t others = diagnostics__select(profile, NULL, 0, NULL, &shown);

	vec_for_each(diagnostic, &shown)
		sentences__warn(list, "%s", (*diagnostic)->text);
	caveats__more_notes(others, list);
	vec_free(&shown);
}

void caveats__all(const struct profile *profile, sentences *list)
{
	caveats__notes(profile, list);
	describe_losses(profile, list);
}

static bool has_unseen_pauses(const struct profile *profile)
{
	vec_for_each(process, &profile->processes) {
		if ((*process)->has_unseen_pauses)
			return true;
	}
	return false;
}

static bool nothing_lost(const struct profile *profile)
{
	sentences losses = { 0 };
	bool none;

	describe_losses(profile, &losses);
	caveats__live(profile, &losses);
	none = !losses.count;
	sentences__clear(&losses);
	return none && !profile->is_filtered && !has_unseen_pauses(profile) &&
	       profile->processes.count;
}

/* Returns whether the cost is known. */
static bool describe_overhead(const struct profile *profile, sentences *list)
{
	const struct overhead *overhead = &profile->overhead;
	double probes = (double)overhead->alloc_probe_ns + (double)overhead->pause_probe_ns;
	double cost = probes + (double)overhead->tracer_ns;
	double untraced = (double)overhead->target_ns - probes;
	double duration = (double)profile->duration_ns;
	bool idle = untraced < NEARLY_IDLE * duration;
	double base = idle ? duration : untraced;

	if (!cost || base <= 0)
		return false;
	sentences__add(list, "Overhead about %s%s",
		       format_percent(round_to_digits(cost / base, 2)).text,
		       idle ? " of one core" : "");
	if (overhead->pause_probe_ns)
		sentences__extend(list, " (%s for timing pauses)",
				  format_percent((double)overhead->pause_probe_ns / base).text);
	if (overhead->budget_ns &&
	    cost - (double)overhead->pause_probe_ns > OVER_BUDGET * (double)overhead->budget_ns)
		sentences__extend(
			list, ", over the budget of %s",
			format_percent(round_to_digits((double)overhead->budget_ns / base, 2))
				.text);
	if ((double)overhead->start_ns > NOTABLE_START * cost)
		sentences__extend(list, "; of its %s of CPU time, gctrace took %s to start",
				  format_duration(cost).text,
				  format_duration((double)overhead->start_ns).text);
	sentences__extend(list, ".");
	return true;
}

/* How to get exact figures, if the budget is what kept them from being so. */
static void advise(const struct profile *profile, sentences *list)
{
	bool is_budgeted = false;

	vec_for_each(process, &profile->processes) {
		vec_for_each(heap, &(*process)->heaps)
			is_budgeted |= ((*heap)->estimated || isnan((*heap)->bytes)) &&
				       ((*heap)->method == METHOD_BURST || (*heap)->windows);
	}
	if (is_budgeted)
		sentences__add(
			list,
			"Estimates keep the overhead low. For exact totals, trace with --budget none, which slows the process.");
}

void caveats__closing(const struct profile *profile, bool has_ranges, sentences *list)
{
	bool is_whole = !profile__is_census(profile) && nothing_lost(profile);

	if (profile->recordings > 1)
		sentences__add(list, "Merged from %s recordings.",
			       format_count(profile->recordings).text);
	if (has_ranges)
		sentences__add(list, RANGES_LEGEND);
	advise(profile, list);
	if (profile->timeline.dropped && !profile->is_filtered)
		sentences__add(
			list,
			"The timeline keeps the latest and longest %s pauses. The other %s are in every figure above.",
			format_count(timeline__count(&profile->timeline)).text,
			format_count(profile->timeline.dropped).text);
	if (describe_overhead(profile, list))
		sentences__extend(list, "%s", is_whole ? " Nothing lost." : "");
	else if (is_whole)
		sentences__add(list, "Nothing lost.");
	describe_losses(profile, list);
}

static void describe_estimates(const struct view *view, const char *lead, sentences *list)
{
	const struct metric_info *info = metric__info(view->metric);
	double total = 0, below = 0, above = 0;

	vec_for_each(set, &view->sets) {
		double value;

		if (set->certainty != CERTAINTY_ESTIMATED)
			continue;
		value = stack_set__total(set, info->unit);
		total += value;
		/* The errors of live heaps are all from chance, and partly cancel. */
		below = info->is_level ? hypot(below, value * set->below)
				       : below + value * set->below;
		above = info->is_level ? hypot(above, value * set->above)
				       : above + value * set->above;
	}
	if (total > 0 && isinf(above))
		sentences__warn(list, "%sThe estimated total may be far too low.", lead);
	else if (total > 0 && fabs(above - below) < 0.1 * above && above < 0.5 * total)
		sentences__warn(
			list, "%sThe estimated total is within %s, 19 times in 20.", lead,
			format_percent(round_to_digits(fmax(above, below) / total, 2)).text);
	else if (total > 0 && above + below > 0)
		sentences__warn(list, "%sThe true total is likely %s of the estimated one.", lead,
				format_percent_range(1 - below / total, 1 + above / total).text);
	if (view->certainty == CERTAINTY_SHARES_ONLY)
		sentences__warn(
			list,
			"%sWhat is marked \"shares only\" has no known total: compare its stacks only within one heap of one process.",
			lead);
}

void caveats__view(const struct view *view, const char *lead, sentences *list)
{
	const struct metric_info *info = metric__info(view->metric);
	struct site_sum whole = view->whole;
	struct site_sum half = { .sampled = whole.sampled / 2, .variance = whole.variance / 2 };
	struct figure range;

	describe_estimates(view, lead, list);
	whole.unattributed = 0;
	range = share__format_range(site_sum__likely_share(&half, &whole));
	if (*range.text)
		sentences__warn(list, "%s%s are shared out by %s: a share of 50%% may truly be %s.",
				lead,
				info->unit == UNIT_NANOSECONDS ? "Pauses"
				: info->unit == UNIT_OBJECTS   ? "Objects"
				: info->is_level	       ? "Live bytes"
							       : "Bytes",
				format_plural(whole.samples, "sample").text, range.text);
}

void caveats__sampling(const struct profile *profile, enum metric metric, sentences *list)
{
	view_list views = profile__views(profile, metric);
	bool add_up = views__add_up(&views);

	for (size_t i = 0; i < MIN(views.count, add_up ? 1 : HEAPS_DESCRIBED); i++) {
		const struct view *view = &views.items[i];
		char *lead =
			concat(profile__text(profile, view->sets.items->runtime), " heap: ", NULL);

		caveats__view(view, add_up ? "" : lead, list);
		free(lead);
	}
	if (metric <= METRIC_ALLOC_OBJECTS)
		advise(profile, list);
	views__clear(&views);
}

void caveats__of_stacks(const struct profile *profile, enum metric metric,
			const struct comparison *comparison, sentences *list)
{
	if (!comparison)
		caveats__sampling(profile, metric, list);
	if (metric__info(metric)->is_level) {
		caveats__live(profile, list);
		caveats__censuses(profile, comparison, list);
	}
	caveats__all(profile, list);
}

/* Whether something is known to have gone unseen, so that seeing nothing proves nothing. */
static bool missed_some(const struct profile *profile)
{
	const struct losses *lost = &profile->lost;

	return lost->blind_spots || lost->late_processes || lost->missed_processes ||
	       lost->process_events;
}

const char *caveats__why_no_allocations(const struct profile *profile)
{
	bool watched = false, in_part = missed_some(profile);

	if (profile__is_census(profile))
		return ONLY_A_CENSUS;
	if (!profile->processes.count)
		return "No process was traced.";
	if (profile->is_filtered)
		return "No allocation is in this filtered report.";
	vec_for_each(process, &profile->processes) {
		vec_for_each(entry, &(*process)->heaps) {
			const struct heap_profile *heap = *entry;

			if (heap->method == METHOD_BURST && !profile->lost.blind_spots)
				return "No burst of sampling saw an allocation. Trace for longer, or with --budget none.";
			in_part |= heap->estimated || isnan(heap->bytes) || heap->leaves_out ||
				   heap->coverage < 1;
			watched = true;
		}
	}
	if (watched && in_part)
		return "No allocation was seen, but not all could be: there may have been some.";
	if (watched)
		return "No allocation was seen. Trace while the process is busy, or for longer.";
	return "Allocations were not traced: they were left out, or no known allocator was found.";
}

const char *caveats__why_no_faults(const struct profile *profile)
{
	if (profile__is_census(profile))
		return ONLY_A_CENSUS;
	vec_for_each(process, &profile->processes) {
		if (!(*process)->faults)
			continue;
		if (profile->is_filtered)
			return "No new memory is in this filtered report.";
		return missed_some(profile) ? "No new memory was seen, but not all could be."
					    : "No new memory was touched while tracing.";
	}
	return "New memory was not traced: that takes --faults.";
}

const char *caveats__why_no_pauses(const struct profile *profile)
{
	if (profile__is_census(profile))
		return ONLY_A_CENSUS;
	if (!profile->processes.count)
		return "No process was traced.";
	if (has_unseen_pauses(profile))
		return "The pauses are not known, since some could not be seen or were not kept.";
	if (profile->is_filtered)
		return "No GC pause is in this filtered report.";
	if (missed_some(profile) || profile->lost.pauses)
		return "No GC pause was seen, but not all could be: there may have been some.";
	vec_for_each(process, &profile->processes) {
		if ((*process)->pauses.count)
			return "No GC pause happened while tracing.";
	}
	return "No GC pause was seen: none happened, they were left out, or no known collector was found.";
}

const char *caveats__why_nothing_live(const struct profile *profile)
{
	bool followed = false, is_sure = nothing_lost(profile);

	if (profile__count_censuses(profile))
		return "The census has no objects.";
	vec_for_each(process, &profile->processes) {
		vec_for_each(heap, &(*process)->heaps) {
			followed |= (*heap)->live != NULL;
			is_sure &= !(*heap)->live || !(*heap)->live->bytes_error;
		}
	}
	if (!followed)
		return "Frees were not followed. Trace with --live, which follows the blocks of malloc.";
	return is_sure ? "Nothing that was allocated while tracing is still live."
		       : "None of the blocks that were followed is still live. Others may be.";
}
