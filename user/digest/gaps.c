/* What the figures of a heap do not cover: kinds of objects, stretches of time, and stacks. */
#include <math.h>

#include "digest/caveats.h"
#include "profile/live.h"
#include "profile/share.h"
#include "util/units.h"

/* From here up, coverage would be shown as 100%. */
#define FULL_COVERAGE 0.9995
#define HEAPS_MAX 32

/* The heaps of one runtime, or the new memory, in one process or many. */
struct gaps {
	uint32_t runtime;
	uint32_t leaves_out;
	double traced_ns; /* of those that know their coverage */
	double watched_ns;
	double bytes;
	double unsampled;
	double lost;
	double floor; /* of a total that is not known */
	bool is_unknown;
	bool had_bursts;
};

static void gaps__add(struct gaps *gaps, const struct heap_profile *heap, double traced_ns)
{
	struct site_iter sites = heap_profile__sites(heap);
	struct site site;

	if (heap->runtime && !isnan(heap->coverage)) {
		gaps->traced_ns += traced_ns;
		gaps->watched_ns += traced_ns * heap->coverage;
	}
	gaps->had_bursts |= heap->method == METHOD_BURST || heap->windows;
	gaps->is_unknown |= isnan(heap->bytes);
	gaps->floor += fmax(heap_profile__total(heap).low, 0);
	while (site_iter__next(&sites, &site)) {
		gaps->bytes += site.weight.amount;
		gaps->unsampled += site.stack == STACK_UNSAMPLED ? site.weight.amount : 0;
		gaps->lost += site.stack == STACK_LOST ? site.weight.amount : 0;
	}
}

static void describe(const struct profile *profile, const struct gaps *gaps, sentences *list)
{
	const char *name = gaps->runtime ? profile__text(profile, gaps->runtime) : "new";
	const char *noun = gaps->runtime ? "heap" : "memory";
	double unattributed = gaps->unsampled + gaps->lost;

	if (gaps->leaves_out)
		sentences__warn(list, "Figures for the %s %s leave out %s.", name, noun,
				profile__text(profile, gaps->leaves_out));
	if (gaps->is_unknown && gaps->floor > 0)
		sentences__warn(
			list, "Too little of the %s %s was seen for a total, which is at least %s.",
			name, noun, format_rough_size(gaps->floor).text);
	else if (gaps->is_unknown)
		sentences__warn(list, "Too little of the %s %s was seen for a total.", name, noun);
	if (gaps->watched_ns < FULL_COVERAGE * gaps->traced_ns)
		sentences__warn(
			list,
			"The %s %s was watched for %s of the time, and has stacks only from then.",
			name, noun, format_percent(gaps->watched_ns / gaps->traced_ns).text);
	else if (gaps->had_bursts && !gaps->traced_ns)
		sentences__warn(list, "The %s %s was watched only in bursts.", name, noun);
	if (unattributed >= 0.5)
		sentences__warn(list, "%s of the bytes of the %s %s have no stack: see %s%s%s.",
				format_percent(unattributed / gaps->bytes).text, name, noun,
				gaps->unsampled ? "[not sampled]" : "",
				gaps->unsampled && gaps->lost ? " and " : "",
				gaps->lost ? "[lost samples]" : "");
}

void caveats__heap(const struct profile *profile, const struct process_profile *process,
		   const struct heap_profile *heap, sentences *list)
{
	struct gaps gaps = { .runtime = heap->runtime, .leaves_out = heap->leaves_out };

	gaps__add(&gaps, heap, fmax((double)process_profile__traced_ns(process, profile), 1));
	describe(profile, &gaps, list);
}

void caveats__live(const struct profile *profile, sentences *list)
{
	bool is_followed = false, has_stopped = false;
	uint32_t other_heap = STRING_NONE;
	double unfollowed = 0;

	vec_for_each(process, &profile->processes) {
		vec_for_each(entry, &(*process)->heaps) {
			const struct heap_profile *heap = *entry;

			if (!heap->live) {
				other_heap = heap->bytes != 0 ? heap->runtime : other_heap;
				continue;
			}
			is_followed = true;
			has_stopped |= heap->live->given_up_ns != 0;
			unfollowed += heap->live->unfollowed_bytes;
		}
	}
	if (has_stopped)
		sentences__warn(list, "Following had to stop early: live figures are as of then.");
	if (unfollowed > 0)
		sentences__warn(list,
				"Live figures leave out blocks of %s that could not be followed.",
				format_rough_size(unfollowed).text);
	if (is_followed && other_heap)
		sentences__warn(
			list,
			"Live figures leave out heaps that were not followed, such as the %s heap.",
			profile__text(profile, other_heap));
}

/* The last entry takes all that find no room. */
static struct gaps *gaps_of(struct gaps *all, size_t *count, const struct heap_profile *heap)
{
	for (size_t i = 0; i < *count; i++) {
		if (all[i].runtime == heap->runtime && all[i].leaves_out == heap->leaves_out)
			return &all[i];
	}
	if (*count < HEAPS_MAX)
		all[(*count)++] =
			(struct gaps){ .runtime = heap->runtime, .leaves_out = heap->leaves_out };
	else
		all[*count - 1].runtime = STRING_OVERFLOW;
	return &all[*count - 1];
}

void caveats__gaps(const struct profile *profile, sentences *list)
{
	struct gaps all[HEAPS_MAX];
	size_t count = 0;

	vec_for_each(entry, &profile->processes) {
		const struct process_profile *process = *entry;
		double traced_ns = fmax((double)process_profile__traced_ns(process, profile), 1);

		vec_for_each(heap, &process->heaps)
			gaps__add(gaps_of(all, &count, *heap), *heap, traced_ns);
		if (process->faults)
			gaps__add(gaps_of(all, &count, &process->faults->touched),
				  &process->faults->touched, traced_ns);
	}
	for (size_t i = 0; i < count; i++)
		describe(profile, &all[i], list);
}
