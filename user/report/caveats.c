#include "report/caveats.h"

#include <math.h>
#include <stdio.h>

#include "profile/censuses.h"
#include "profile/live.h"
#include "util/units.h"

/* Below this share of one core, a cost relative to the target's own CPU only misleads. */
#define NEARLY_IDLE 0.05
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

void caveats__losses(const struct profile *profile, sentences *losses)
{
	for (size_t i = 0; i < ARRAY_SIZE(loss_words); i++) {
		uint64_t count = *counter_at(&profile->lost, loss_words[i].offset);
		struct sentence sentence;

		if (!count)
			continue;
		snprintf(sentence.text, sizeof(sentence.text), "%s %s %s.",
			 format_count(count).text,
			 count == 1 ? loss_words[i].one : loss_words[i].many,
			 loss_words[i].consequence);
		vec_push(losses, sentence);
	}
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
	char pauses[80] = "";

	if (!cost || base <= 0)
		return sentence;
	if (overhead->pause_probe_ns)
		snprintf(pauses, sizeof(pauses), " (%s for timing pauses)",
			 format_percent((double)overhead->pause_probe_ns / base).text);
	snprintf(sentence.text, sizeof(sentence.text), "Overhead about %s%s%s.",
		 format_percent(round_to_digits(cost / base, 2)).text, idle ? " of one core" : "",
		 pauses);
	return sentence;
}

struct sentence caveats__estimates(const struct profile *profile, bool of_live)
{
	struct sentence sentence = {
		"What is under [estimated] was sampled in bursts: its shares are approximate, and its amounts rough. " EXACT_FIGURES_ADVICE
	};
	double bytes = 0, range = 0;

	vec_for_each(process, &profile->processes) {
		vec_for_each(entry, &(*process)->heaps) {
			const struct heap_profile *heap = *entry;

			if (of_live && heap->live && heap->live->bytes_error > 0) {
				bytes += heap->live->bytes;
				range = hypot(range, 2 * heap->live->bytes_error);
			} else if (!of_live && heap->estimated) {
				if (heap->method != METHOD_PRELOAD)
					return sentence;
				bytes += heap->bytes;
				range = hypot(range, heap->bytes_high - heap->bytes);
			}
		}
	}
	if (bytes > 0 && range > 0)
		snprintf(
			sentence.text, sizeof(sentence.text),
			"What is under [estimated] is from unbiased samples: its bytes are within %s, 19 times in 20. Narrow boxes are less sure.",
			format_percent(round_to_digits(range / bytes, 2)).text);
	return sentence;
}

const char *caveats__why_no_allocations(const struct profile *profile)
{
	bool watched = false;

	if (profile__is_census(profile))
		return ONLY_A_CENSUS;
	if (!profile->processes.count)
		return "No process was traced.";
	vec_for_each(process, &profile->processes) {
		vec_for_each(heap, &(*process)->heaps) {
			if ((*heap)->estimated || isnan((*heap)->bytes))
				return "No burst of sampling saw an allocation. Trace for longer, or with --budget none.";
			watched = true;
		}
	}
	if (watched)
		return "No allocation was seen. Trace while the process is busy, or for longer.";
	return "Allocations were not traced: they were left out, or no known allocator was found.";
}

const char *caveats__why_no_faults(const struct profile *profile)
{
	if (profile__is_census(profile))
		return ONLY_A_CENSUS;
	vec_for_each(process, &profile->processes) {
		if ((*process)->faults)
			return "No new memory was touched while tracing.";
	}
	return "New memory was not traced: that takes --faults.";
}

const char *caveats__why_no_pauses(const struct profile *profile)
{
	if (profile__is_census(profile))
		return ONLY_A_CENSUS;
	if (!profile->processes.count)
		return "No process was traced.";
	vec_for_each(process, &profile->processes) {
		if ((*process)->pauses.count)
			return "No GC pause happened while tracing.";
	}
	return "No GC pause was seen: none happened, they were left out, or no known collector was found.";
}

const char *caveats__why_nothing_live(const struct profile *profile)
{
	if (profile__count_censuses(profile))
		return "The census has no objects.";
	vec_for_each(process, &profile->processes) {
		vec_for_each(heap, &(*process)->heaps) {
			if ((*heap)->live)
				return "Nothing that was allocated while tracing is still live.";
		}
	}
	return "Frees were not followed. Trace with --live.";
}
