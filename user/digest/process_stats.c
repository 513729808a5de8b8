#include "digest/process_stats.h"

#include <math.h>

#include "digest/findings.h"
#include "util/clock.h"

void process_stats__add(struct process_stats *stats, const struct interval *interval)
{
	stats->wall_ns += interval->end_ns - interval->start_ns;
	stats->stopped_ns += interval->stopped_ns;
	for (size_t i = 0; i < interval->process->heaps.count; i++) {
		if (i == stats->heaps.count)
			vec_push(&stats->heaps, (struct heap_rate){ 0 });
		heap_interval__add(&stats->heaps.items[i].latest, &interval->heaps[i]);
	}
}

static void set(struct process_stats *stats, enum column column, double value, const char *mark,
		struct figure (*format)(double))
{
	stats->values[column] = value;
	if (*mark == '?' || isnan(value))
		stats->figures[column] = format_figure(*mark == '?' ? "?" : "-");
	else
		stats->figures[column] = format_figure(
			"%s%s", mark, (*mark ? format_rough_size : format)(value).text);
}

static void measure_pauses(struct process_stats *stats, const struct process_profile *process,
			   double wall_ns)
{
	struct histogram all = process_profile__gc_lengths(process);
	const char *mark = process->has_unseen_pauses ? "?" : "";
	/* A pause counts when it ends, so one may be longer than the time since the last refresh.
	 */
	double stopped = fmin((double)stats->stopped_ns / wall_ns, 1);

	set(stats, COLUMN_STOPPED, all.count ? stopped : NAN, mark, format_percent);
	set(stats, COLUMN_P99, histogram__quantile(&all, 0.99), mark, format_duration);
	set(stats, COLUMN_WORST, all.count ? (double)all.max : NAN, mark, format_duration);
	if (process->has_unseen_pauses)
		sentences__add(&stats->remarks, "pauses: not-visible");
	vec_free(&all.buckets);
}

/* Returns whether it has ever allocated. */
static bool measure_allocations(struct process_stats *stats, const struct process_profile *process,
				double wall_ns, bool is_part)
{
	struct allocated sum = { .bytes = NAN };
	double scale = NS_PER_S / wall_ns;
	bool any = false, is_rough;
	const char *mark;

	for (size_t i = 0; i < stats->heaps.count; i++) {
		const struct heap_profile *heap = process->heaps.items[i];

		heap_rate__take(&stats->heaps.items[i], heap, &sum);
		any |= heap->bytes > 0 || heap->samples;
	}
	is_rough = sum.bytes > 0 && sum.low < sum.high;
	if (sum.why_unknown)
		mark = sum.bytes > 0 ? ">" : "?";
	else
		mark = is_part ? ">" : is_rough ? "~" : "";
	set(stats, COLUMN_ALLOC, sum.bytes * scale, mark, format_size);
	if (sum.why_unknown)
		sentences__add(&stats->remarks, "alloc: %s", sum.why_unknown);
	else if (is_rough)
		sentences__add(&stats->remarks, "alloc: %s to %s",
			       format_rough_size(sum.low * scale).text,
			       format_rough_size(sum.high * scale).text);
	return any || sum.why_unknown;
}

static void measure_heap(struct process_stats *stats, const struct process_profile *process,
			 bool is_part)
{
	double live_bytes = process_profile__live_bytes(process);
	bool is_estimate = false, has_stopped = false;

	vec_for_each(heap, &process->heaps) {
		const struct live_profile *live = (*heap)->live;

		has_stopped |= live && live->given_up_ns;
		is_part |= live ? live->unfollowed_bytes > 0 : (*heap)->bytes != 0;
		is_estimate |= live && live->bytes_error > 0;
	}
	if (!isnan(process->heap_after_gc)) {
		set(stats, COLUMN_HEAP, process->heap_after_gc, "", format_size);
	} else if (has_stopped && isnan(live_bytes)) {
		set(stats, COLUMN_HEAP, NAN, "?", format_size);
		sentences__add(&stats->remarks, "--live has stopped");
	} else {
		set(stats, COLUMN_HEAP, live_bytes,
		    is_part || has_stopped ? ">"
		    : is_estimate	   ? "~"
					   : "",
		    format_size);
	}
}

bool process_stats__refresh(struct process_stats *stats, const struct process_profile *process,
			    const struct profile *profile)
{
	double wall_ns = fmax((double)stats->wall_ns, 1);
	uint32_t left_out = STRING_NONE;
	bool has_allocated;

	vec_for_each(heap, &process->heaps)
		left_out = left_out ?: (*heap)->leaves_out;
	sentences__clear(&stats->remarks);
	has_allocated = measure_allocations(stats, process, wall_ns, left_out);
	measure_pauses(stats, process, wall_ns);
	measure_heap(stats, process, left_out);
	if (left_out)
		sentences__add(&stats->remarks, "without %s", profile__text(profile, left_out));
	stats->wall_ns = stats->stopped_ns = 0;
	return has_allocated || process->pauses.count || process->has_unseen_pauses;
}

void process_stats__set_rss(struct process_stats *stats, const struct process_profile *process,
			    uint64_t bytes)
{
	double recorded = process->rss.count ? vec_last(&process->rss)->bytes : NAN;

	set(stats, COLUMN_RSS, bytes ? (double)bytes : recorded, "", format_size);
}

void process_stats__clear(struct process_stats *stats)
{
	sentences__clear(&stats->remarks);
	vec_free(&stats->heaps);
}

uint32_t process_profile__main_runtime(const struct process_profile *process)
{
	const struct heap_profile *largest = NULL;

	if (process->pauses.count)
		return process->pauses.items[0]->runtime;
	vec_for_each(heap, &process->heaps) {
		if (!largest || fmax((*heap)->bytes, 0) > fmax(largest->bytes, 0))
			largest = *heap;
	}
	return largest ? largest->runtime : 0;
}
