#include "digest/caveats.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "profile/censuses.h"
#include "profile/live.h"
#include "profile/share.h"
#include "util/units.h"

/* Below this share of one core, a cost relative to the target's own CPU only misleads. */
#define NEARLY_IDLE 0.05
#define OVER_BUDGET 1.25
/* Of the whole cost, as in a short trace. */
#define NOTABLE_START 0.25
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

void sentences__add(sentences *list, const char *format, ...)
{
	va_list args;

	vec_push(list, (struct sentence){ 0 });
	va_start(args, format);
	vsnprintf(vec_last(list)->text, sizeof(struct sentence), format, args);
	va_end(args);
}

void caveats__counted_losses(const struct profile *profile, sentences *list)
{
	for (size_t i = 0; i < ARRAY_SIZE(loss_words); i++) {
		uint64_t count = *counter_at(&profile->lost, loss_words[i].offset);

		if (count)
			sentences__add(list, "%s %s %s.", format_count(count).text,
				       count == 1 ? loss_words[i].one : loss_words[i].many,
				       loss_words[i].consequence);
	}
}

void caveats__losses(const struct profile *profile, sentences *list)
{
	caveats__gaps(profile, list);
	caveats__counted_losses(profile, list);
}

void caveats__notes(const struct profile *profile, struct process_profile *const *processes,
		    size_t count, sentences *list)
{
	diagnostic_refs shown = { 0 };
	size_t others = diagnostics__select(profile, processes, count, &shown);

	vec_for_each(diagnostic, &shown)
		sentences__add(list, "%s", (*diagnostic)->text);
	if (others)
		sentences__add(
			list,
			"The recording has %s more like these; `gctrace report --pid` shows those of one process.",
			format_count(others).text);
	vec_free(&shown);
}

void caveats__all(const struct profile *profile, sentences *list)
{
	caveats__notes(profile, NULL, 0, list);
	caveats__losses(profile, list);
}

static bool has_unseen_pauses(const struct profile *profile)
{
	vec_for_each(process, &profile->processes) {
		if ((*process)->has_unseen_pauses)
			return true;
	}
	return false;
}

bool caveats__nothing_lost(const struct profile *profile)
{
	sentences losses = { 0 };
	bool none;

	caveats__losses(profile, &losses);
	caveats__live(profile, &losses);
	none = !losses.count;
	vec_free(&losses);
	return none && !profile->is_filtered && !has_unseen_pauses(profile) &&
	       profile->processes.count;
}

struct sentence caveats__overhead(const struct profile *profile)
{
	const struct overhead *overhead = &profile->overhead;
	double probes = (double)overhead->alloc_probe_ns + (double)overhead->pause_probe_ns;
	double cost = probes + (double)overhead->tracer_ns;
	double untraced = (double)overhead->target_ns - probes;
	double duration = (double)profile->duration_ns;
	bool idle = untraced < NEARLY_IDLE * duration;
	double base = idle ? duration : untraced;
	struct sentence sentence = { 0 };
	char pauses[80] = "", budget[80] = "", start[160] = "";

	if (!cost || base <= 0)
		return sentence;
	if (overhead->pause_probe_ns)
		snprintf(pauses, sizeof(pauses), " (%s for timing pauses)",
			 format_percent((double)overhead->pause_probe_ns / base).text);
	if (overhead->budget_ns &&
	    cost - (double)overhead->pause_probe_ns > OVER_BUDGET * (double)overhead->budget_ns)
		snprintf(budget, sizeof(budget), ", over the budget of %s",
			 format_percent(round_to_digits((double)overhead->budget_ns / base, 2))
				 .text);
	if ((double)overhead->start_ns > NOTABLE_START * cost)
		snprintf(start, sizeof(start), "; of its %s of CPU time, gctrace took %s to start",
			 format_duration(cost).text,
			 format_duration((double)overhead->start_ns).text);
	snprintf(sentence.text, sizeof(sentence.text), "Overhead about %s%s%s%s%s.",
		 format_percent(round_to_digits(cost / base, 2)).text, idle ? " of one core" : "",
		 pauses, budget, start);
	return sentence;
}

const char *caveats__advice(const struct profile *profile)
{
	vec_for_each(process, &profile->processes) {
		vec_for_each(entry, &(*process)->heaps) {
			const struct heap_profile *heap = *entry;

			if ((heap->estimated || isnan(heap->bytes)) &&
			    (heap->method == METHOD_BURST || heap->windows))
				return "Estimates keep the overhead low. For exact totals, trace with --budget none, which slows the process.";
		}
	}
	return "";
}

static void describe_estimates(const struct metric_info *info, const source_list *sources,
			       sentences *list)
{
	double total = 0, below = 0, above = 0;
	bool is_unknown = false;

	vec_for_each(source, sources) {
		double value;

		is_unknown |= source->certainty == CERTAINTY_SHARES_ONLY;
		if (source->certainty != CERTAINTY_ESTIMATED)
			continue;
		value = source__total(source, info->unit);
		total += value;
		/* The errors of live heaps are all from chance, and partly cancel. */
		below = info->is_level ? hypot(below, value * source->below)
				       : below + value * source->below;
		above = info->is_level ? hypot(above, value * source->above)
				       : above + value * source->above;
	}
	if (total > 0 && isinf(above))
		sentences__add(list, "The estimated total may be far too low.");
	else if (total > 0 && fabs(above - below) < 0.1 * above && above < 0.5 * total)
		sentences__add(list, "The estimated total is within %s, 19 times in 20.",
			       format_percent(round_to_digits(fmax(above, below) / total, 2)).text);
	else if (total > 0 && above + below > 0)
		sentences__add(list, "The true total is likely %s of the estimated one.",
			       format_percent_range(1 - below / total, 1 + above / total).text);
	if (is_unknown)
		sentences__add(
			list,
			"What is marked \"shares only\" has no known total: compare its stacks only within one heap of one process.");
}

void caveats__sampling(const struct profile *profile, enum metric metric, sentences *list)
{
	const struct metric_info *info = metric__info(metric);
	source_list sources = { 0 };
	struct site_sum whole = { 0 }, half;
	struct range share;
	size_t before = list->count;

	vec_for_each(process, &profile->processes)
		info->find_sources(*process, info->unit, &sources);
	if (info->is_level)
		caveats__live(profile, list);
	describe_estimates(info, &sources, list);
	if (list->count > before && !info->is_level && *caveats__advice(profile))
		sentences__add(list, "%s", caveats__advice(profile));
	vec_for_each(source, &sources) {
		struct site_sum part = site_iter__sum(source->sites, info->unit == UNIT_OBJECTS);

		site_sum__add(&whole, &part);
	}
	vec_free(&sources);
	whole.unattributed = 0;
	half = (struct site_sum){ .sampled = whole.sampled / 2, .variance = whole.variance / 2 };
	share = site_sum__likely_share(&half, &whole);
	if (share_is_unsure(share))
		sentences__add(list,
			       "%s are shared out by %s sample%s: a share of 50%% may truly be %s.",
			       info->unit == UNIT_NANOSECONDS ? "Pauses"
			       : info->unit == UNIT_OBJECTS   ? "Objects"
			       : info->is_level		      ? "Live bytes"
							      : "Bytes",
			       format_count(whole.samples).text, whole.samples == 1 ? "" : "s",
			       format_percent_range(share.low, share.high).text);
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
	bool followed = false, is_sure = caveats__nothing_lost(profile);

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
