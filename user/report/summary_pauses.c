#include "report/summary_pauses.h"

#include <math.h>

#include "digest/findings.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/units.h"

#define KIND_WIDTH_MAX 32
#define COLUMN_WIDTH 10
#define BAR_WIDTH 32
/* Rows go 1, 2, 5, 10... from a microsecond, with one for all that is shorter. */
#define ROWS 48
#define STACK_NAMES 8
#define STACK_LINES 2

static size_t label_width(const struct page *page, const struct process_profile *sum)
{
	size_t width = strlen("kind");

	vec_for_each(kind, &sum->pauses) {
		char *label = pause_profile__label(*kind, page->profile);

		width = MAX(width, (*kind)->lengths.count ? text_width(label) : 0);
		free(label);
	}
	return MIN(width, KIND_WIDTH_MAX);
}

static void print_label(struct page *page, const struct pause_profile *kind, size_t width)
{
	char *label = pause_profile__label(kind, page->profile);

	page__print(page, STYLE_PLAIN, "  ");
	page__left(page, STYLE_PLAIN, label, width);
	free(label);
}

static void print_cells(struct page *page, enum style style, const struct figure cells[5])
{
	for (size_t i = 0; i < 5; i++) {
		page__print(page, STYLE_PLAIN, " ");
		page__right(page, style, cells[i].text, COLUMN_WIDTH);
	}
	page__print(page, STYLE_PLAIN, "\n");
}

void summary__pause_kinds(struct page *page, const struct process_profile *sum, bool is_gc)
{
	static const struct figure headings[] = {
		{ "count" }, { "total" }, { "p50" }, { "p99" }, { "max" }
	};
	size_t width = label_width(page, sum), rows = 0;

	vec_for_each(entry, &sum->pauses) {
		const struct pause_profile *kind = *entry;
		struct figure cells[] = {
			format_count(kind->lengths.count),
			format_duration((double)kind->lengths.total),
			format_duration(pause_profile__p50(kind)),
			format_duration(pause_profile__p99(kind)),
			format_duration((double)kind->lengths.max),
		};

		if (kind->is_gc != is_gc || !kind->lengths.count)
			continue;
		if (!rows++) {
			page__print(page, STYLE_FAINT, "  %-*s", (int)width, "kind");
			print_cells(page, STYLE_FAINT, headings);
		}
		print_label(page, kind, width);
		print_cells(page, STYLE_PLAIN, cells);
	}
}

static double row_low(int row)
{
	static const double steps[] = { 1, 2, 5 };
	int decade = (row - 1) / 3;

	return row ? steps[(row - 1) % 3] * pow(10, decade) * NS_PER_US : 0;
}

static void print_bar(struct page *page, int row, uint64_t count, uint64_t tallest)
{
	static const char block[] = "▇";
	size_t blocks = (size_t)round((double)count / (double)tallest * BAR_WIDTH);
	char bar[BAR_WIDTH * sizeof(block)] = "";
	char *end = bar;

	/* The rare long pause is the one that matters, so any count leaves a trace. */
	if (count && !blocks)
		stpcpy(end, "▏");
	while (blocks--)
		end = stpcpy(end, block);
	page__right(page, STYLE_PLAIN, format_duration(row_low(row)).text, 10);
	page__print(page, STYLE_FAINT, " - ");
	page__right(page, STYLE_PLAIN, format_duration(row_low(row + 1)).text, 6);
	page__print(page, STYLE_PLAIN, "  ");
	page__left(page, STYLE_BAR, bar, BAR_WIDTH + 1);
	page__right(page, count ? STYLE_PLAIN : STYLE_FAINT, format_count(count).text,
		    strlen(format_count(tallest).text));
	page__print(page, STYLE_PLAIN, "\n");
}

void summary__pause_histogram(struct page *page, const struct process_profile *sum)
{
	struct histogram lengths = process_profile__gc_lengths(sum);
	uint64_t counts[ROWS] = { 0 };
	uint64_t tallest = 0;
	int first = ROWS, row = 0;

	vec_for_each(bucket, &lengths.buckets) {
		while (row + 1 < ROWS && (double)bucket__low(bucket) >= row_low(row + 1))
			row++;
		counts[row] += bucket->count;
		tallest = MAX(tallest, counts[row]);
		first = MIN(first, row);
	}
	if (lengths.count && histogram__bucketed(&lengths) == lengths.count) {
		page__print(page, STYLE_PLAIN, "\n");
		for (int at = first; at <= row; at++)
			print_bar(page, at, counts[at], tallest);
	}
	vec_free(&lengths.buckets);
}

/* The collector's own frames come first, so it takes more of them than an allocation does. */
static void print_stack(struct page *page, uint32_t stack)
{
	const struct profile *profile = page->profile;
	uint32_t names[STACK_NAMES];
	size_t count = 0, shown = 0;

	for (stack = stack__caller(profile, stack); stack && count < STACK_NAMES;
	     stack = profile__stack_at(profile, stack)->parent)
		names[count++] = profile__leaf(profile, stack)->name;
	for (int line = 0; line < STACK_LINES && shown < count; line++) {
		page__print(page, STYLE_PLAIN, "%11s", "");
		shown += page__callers(page, names + shown, count - shown, SUMMARY_WIDTH - 11);
		page__print(page, STYLE_PLAIN, "\n");
	}
}

static void print_when(struct page *page, uint64_t time_ns)
{
	const struct profile *profile = page->profile;
	uint64_t offset_ns = time_ns - profile->start_ns;
	struct figure stamp = format_timestamp(profile->start_unix_ns + offset_ns);

	if (profile->start_unix_ns)
		page__print(page, STYLE_PLAIN, "%.10s %.12s", stamp.text,
			    stamp.text + strlen("YYYY-MM-DDT"));
	else
		page__print(page, STYLE_PLAIN, "after %s",
			    format_duration(fmax((double)(int64_t)offset_ns, 0)).text);
}

static void print_details(struct page *page, const struct pause_record *pause)
{
	const struct pause_details *details = &pause->details;
	bool is_starved = pause_record__is_starved(pause);

	if (!isnan(details->cpu_ns))
		page__print(page, is_starved ? STYLE_WARNING : STYLE_FAINT, ", %s%s on the CPU",
			    is_starved ? "only " : "", format_duration(details->cpu_ns).text);
	if (details->throttled_ns > 0)
		page__print(page, STYLE_WARNING, ", cgroup throttled");
}

void summary__longest_pauses(struct page *page, const struct process_profile *sum, size_t limit)
{
	size_t count = MIN(sum->longest.count, limit);

	if (count)
		page__print(page, STYLE_PLAIN, "\n  Longest:\n");
	for (size_t i = 0; i < count; i++) {
		const struct pause_record *record = &sum->longest.items[i];

		page__right(page, STYLE_STRONG, format_duration((double)record->length_ns).text,
			    10);
		print_label(page, record->kind, label_width(page, sum));
		page__print(page, STYLE_PLAIN, "  ");
		print_when(page, record->start_ns);
		page__print(page, STYLE_FAINT, "  thread %d", record->tid);
		print_details(page, record);
		if (record->own_ns < record->length_ns)
			page__print(
				page, STYLE_FAINT, ", with %s of pauses inside it",
				format_duration((double)(record->length_ns - record->own_ns)).text);
		page__print(page, STYLE_PLAIN, "\n");
		print_stack(page, record->stack);
	}
}
