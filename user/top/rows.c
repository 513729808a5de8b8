#include "top/rows.h"

#include <math.h>

#include "profile/live.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/units.h"

#define COMM_WIDTH 15
#define RUNTIME_WIDTH 8
#define FIGURE_WIDTH 10

const struct column_info columns[COLUMN_COUNT] = {
	[COLUMN_STOPPED] = { "stopped", "STOPPED" }, [COLUMN_P99] = { "p99", "P99" },
	[COLUMN_WORST] = { "worst", "WORST" },	     [COLUMN_ALLOC] = { "alloc", "ALLOC/S" },
	[COLUMN_HEAP] = { "heap", "HEAP" },	     [COLUMN_RSS] = { "rss", "RSS" },
};

static void row__free(struct row *row)
{
	if (row)
		vec_free(&row->heaps);
	free(row);
}

void rows__clear(struct rows *rows)
{
	hashmap_for_each(entry, &rows->by_process)
		row__free(entry->pointer);
	hashmap__clear(&rows->by_process);
	vec_free(&rows->shown);
}

static void remove_row(struct rows *rows, const struct process_profile *process)
{
	for (size_t i = rows->shown.count; i--;) {
		if (rows->shown.items[i]->process == process)
			vec_remove(&rows->shown, i);
	}
	row__free(hashmap__pointer(&rows->by_process, (uintptr_t)process));
	hashmap__remove(&rows->by_process, (uintptr_t)process);
}

static void measure_pauses(struct row *row, double wall_ns)
{
	const struct process_profile *process = row->process;
	struct histogram all = { 0 };

	vec_for_each(kind, &process->pauses) {
		if ((*kind)->is_gc)
			histogram__merge(&all, &(*kind)->lengths);
	}
	/*
	 * A pause counts when it ends, so one may be longer than the time since the last
	 * refresh.
	 */
	row->figures[COLUMN_STOPPED] = all.count ? fmin((double)row->stopped_ns / wall_ns, 1) : NAN;
	row->figures[COLUMN_P99] = histogram__quantile(&all, 0.99);
	row->figures[COLUMN_WORST] = all.count ? (double)all.max : NAN;
	vec_free(&all.buckets);
}

/* Returns whether it has ever allocated. */
static bool measure_allocations(struct row *row, double wall_ns)
{
	const struct process_profile *process = row->process;
	struct allocated *rate = &row->rate;
	bool any = false;

	*rate = (struct allocated){ .bytes = NAN };
	for (size_t i = 0; i < row->heaps.count; i++) {
		const struct heap_profile *heap = process->heaps.items[i];

		heap_rate__take(&row->heaps.items[i], heap, rate);
		any |= heap->bytes > 0 || heap->samples;
	}
	rate->bytes *= NS_PER_S / wall_ns;
	rate->low *= NS_PER_S / wall_ns;
	rate->high *= NS_PER_S / wall_ns;
	row->figures[COLUMN_ALLOC] = rate->bytes;
	return any || rate->why_unknown;
}

static void measure_heap(struct row *row)
{
	const struct process_profile *process = row->process;
	bool is_part = false, is_estimate = false, has_stopped = false;

	row->heap_mark = "";
	row->figures[COLUMN_HEAP] = process->heap_after_gc;
	if (!isnan(process->heap_after_gc))
		return;
	row->figures[COLUMN_HEAP] = process_profile__live_bytes(process);
	vec_for_each(heap, &process->heaps) {
		const struct live_profile *live = (*heap)->live;

		has_stopped |= live && live->given_up_ns;
		is_part |= live ? live->unfollowed_bytes > 0 : (*heap)->bytes != 0;
		is_part |= (*heap)->leaves_out != STRING_NONE;
		is_estimate |= live && live->bytes_error > 0;
	}
	if (isnan(row->figures[COLUMN_HEAP]))
		row->heap_mark = has_stopped ? "?" : "";
	else
		row->heap_mark = is_part || has_stopped ? ">" : is_estimate ? "~" : "";
}

static double rss_of(const struct rows *rows, const struct process_profile *process)
{
	uint64_t bytes = rows->read_rss(process->pid);

	if (bytes)
		return (double)bytes;
	return process->rss.count ? vec_last(&process->rss)->bytes : NAN;
}

/* What is not known comes last. */
static double rank_of(const struct row *row, enum column column)
{
	return fmax(row->figures[column], -1);
}

static int by_column(const void *left, const void *right, void *order)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	enum column column = *(enum column *)order;
	int result = COMPARE(rank_of(b, column), rank_of(a, column));

	result = result ?: COMPARE(rank_of(b, COLUMN_ALLOC), rank_of(a, COLUMN_ALLOC));
	return result ?: COMPARE(a->process->pid, b->process->pid);
}

void rows__sort(struct rows *rows)
{
	if (rows->shown.count)
		qsort_r(rows->shown.items, rows->shown.count, vec_item_size(&rows->shown),
			by_column, &rows->order);
}

static struct row *row_of(struct rows *rows, const struct process_profile *process)
{
	struct row *row = hashmap__pointer(&rows->by_process, (uintptr_t)process);

	if (row)
		return row;
	row = xmalloc(sizeof(*row));
	*row = (struct row){ .process = process };
	hashmap__insert(&rows->by_process, (uintptr_t)process)->pointer = row;
	return row;
}

void rows__add(struct rows *rows, const struct interval *interval)
{
	struct row *row = row_of(rows, interval->process);

	row->wall_ns += interval->end_ns - interval->start_ns;
	row->stopped_ns += interval->stopped_ns;
	for (size_t i = 0; i < interval->process->heaps.count; i++) {
		if (i == row->heaps.count)
			vec_push(&row->heaps, (struct heap_rate){ 0 });
		heap_interval__add(&row->heaps.items[i].latest, &interval->heaps[i]);
	}
	if (interval->reason == CUT_EXIT)
		remove_row(rows, interval->process);
}

void rows__refresh(struct rows *rows, const struct profile *profile)
{
	rows->shown.count = 0;
	vec_for_each(entry, &profile->processes) {
		const struct process_profile *process = *entry;
		struct row *row = row_of(rows, process);
		double wall_ns = fmax((double)row->wall_ns, 1);

		measure_pauses(row, wall_ns);
		row->wall_ns = row->stopped_ns = 0;
		if (!measure_allocations(row, wall_ns) && !process->pauses.count &&
		    !process->has_unseen_pauses)
			continue;
		measure_heap(row);
		row->figures[COLUMN_RSS] = rss_of(rows, process);
		vec_push(&rows->shown, row);
	}
	rows__sort(rows);
}

static void print_left(FILE *out, const char *text, size_t width)
{
	fprintf(out, " %.*s%*s", (int)text_prefix(text, width), text,
		(int)(width - MIN(text_width(text), width)), "");
}

static void print_figure(FILE *out, const char *mark, const char *text)
{
	size_t width = text_width(mark) + text_width(text);

	fprintf(out, " %*s%s%s", (int)(FIGURE_WIDTH - MIN(width, FIGURE_WIDTH)), "", mark, text);
}

void rows__print_heading(const struct rows *rows, FILE *out)
{
	fprintf(out, "%7s", "PID");
	print_left(out, "COMM", COMM_WIDTH);
	print_left(out, "RUNTIME", RUNTIME_WIDTH);
	for (int column = 0; column < COLUMN_COUNT; column++)
		print_figure(out, column == (int)rows->order ? "*" : "", columns[column].title);
	fputs("  WHERE", out);
}

/* The one that pauses, or else the one that allocates most. */
static uint32_t main_runtime(const struct process_profile *process)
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

static uint32_t left_out_of(const struct process_profile *process)
{
	vec_for_each(heap, &process->heaps) {
		if ((*heap)->leaves_out)
			return (*heap)->leaves_out;
	}
	return STRING_NONE;
}

static bool is_rough(const struct allocated *rate)
{
	return rate->bytes > 0 && rate->low < rate->high;
}

static void print_rate(const struct row *row, FILE *out)
{
	const struct allocated *rate = &row->rate;

	if (isnan(rate->bytes) || (rate->why_unknown && !rate->bytes))
		print_figure(out, "", rate->why_unknown ? "?" : "-");
	else if (rate->why_unknown || left_out_of(row->process))
		print_figure(out, ">", format_rough_size(rate->bytes).text);
	else if (is_rough(rate))
		print_figure(out, "~", format_rough_size(rate->bytes).text);
	else
		print_figure(out, "", format_size(round(rate->bytes)).text);
}

static void print_heap(const struct row *row, FILE *out)
{
	double bytes = row->figures[COLUMN_HEAP];

	if (isnan(bytes))
		print_figure(out, "", *row->heap_mark ? row->heap_mark : "-");
	else
		print_figure(out, row->heap_mark,
			     (*row->heap_mark ? format_rough_size : format_size)(bytes).text);
}

/* What the marks stand for. */
static void print_remarks(const struct row *row, const struct profile *profile, FILE *out)
{
	const struct allocated *rate = &row->rate;

	if (rate->why_unknown)
		fprintf(out, "  (alloc: %s)", rate->why_unknown);
	else if (is_rough(rate))
		fprintf(out, "  (alloc: %s to %s)", format_rough_size(rate->low).text,
			format_rough_size(rate->high).text);
	if (row->process->has_unseen_pauses)
		fputs("  (pauses: not-visible)", out);
	if (*row->heap_mark == '?')
		fputs("  (--live has stopped)", out);
	if (left_out_of(row->process))
		fprintf(out, "  (without %s)", profile__text(profile, left_out_of(row->process)));
}

void row__print(const struct row *row, const struct profile *profile, FILE *out)
{
	static struct figure (*const formats[COLUMN_COUNT])(double) = {
		[COLUMN_STOPPED] = format_percent,
		[COLUMN_P99] = format_duration,
		[COLUMN_WORST] = format_duration,
		[COLUMN_RSS] = format_size,
	};
	const struct process_profile *process = row->process;
	const char *home = whereabouts__home(&process->where, profile);

	fprintf(out, "%7d", process->pid);
	print_left(out, profile__text(profile, process->comm), COMM_WIDTH);
	print_left(out, profile__text(profile, main_runtime(process)), RUNTIME_WIDTH);
	for (int column = 0; column < COLUMN_COUNT; column++) {
		double figure = row->figures[column];

		if (column == COLUMN_ALLOC)
			print_rate(row, out);
		else if (column == COLUMN_HEAP)
			print_heap(row, out);
		else if (column != COLUMN_RSS && process->has_unseen_pauses)
			print_figure(out, "", "?");
		else
			print_figure(out, "", isnan(figure) ? "-" : formats[column](figure).text);
	}
	fprintf(out, "%s%s", *home ? "  " : "", home);
	print_remarks(row, profile, out);
}
