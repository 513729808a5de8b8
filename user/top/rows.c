#include "top/rows.h"

#include <math.h>

#include "util/text.h"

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
		process_stats__clear(&row->stats);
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

/* What is not known comes last. */
static double rank_of(const struct row *row, enum column column)
{
	return fmax(row->stats.values[column], -1);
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
	process_stats__add(&row_of(rows, interval->process)->stats, interval);
	if (interval->reason == CUT_EXIT)
		remove_row(rows, interval->process);
}

void rows__refresh(struct rows *rows, const struct profile *profile)
{
	rows->shown.count = 0;
	vec_for_each(entry, &profile->processes) {
		const struct process_profile *process = *entry;
		struct row *row = row_of(rows, process);

		if (!process_stats__refresh(&row->stats, process, profile))
			continue;
		process_stats__set_rss(&row->stats, process, rows->read_rss(process->pid));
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

void row__print(const struct row *row, const struct profile *profile, FILE *out)
{
	const struct process_profile *process = row->process;
	const char *home = where_names__service(&process->where, profile);

	fprintf(out, "%7d", process->pid);
	print_left(out, profile__text(profile, process->comm), COMM_WIDTH);
	print_left(out, profile__text(profile, process_profile__main_runtime(process)),
		   RUNTIME_WIDTH);
	for (int column = 0; column < COLUMN_COUNT; column++)
		print_figure(out, "", row->stats.figures[column].text);
	fprintf(out, "%s%s", *home ? "  " : "", home);
	vec_for_each(remark, &row->stats.remarks)
		fprintf(out, "  (%s)", remark->text);
}
