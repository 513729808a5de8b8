/* The summary's section on pauses: time stopped, a table by kind, a histogram, and the longest. */
#include <math.h>

#include "report/summary.h"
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

struct label {
	char text[2 * PROFILE_TEXT_SIZE];
};

/* The runtime is named only where there is more than one to tell apart. */
static struct label label_of(const struct page *page, const struct pause_profile *kind)
{
	const char *runtime = "";
	struct label label;

	vec_for_each(other, &kind->process->pauses) {
		if ((*other)->lengths.count && (*other)->runtime != kind->runtime &&
		    kind->runtime != kind->kind)
			runtime = profile__text(page->profile, kind->runtime);
	}
	snprintf(label.text, sizeof(label.text), "%s%s%s", runtime, *runtime ? " " : "",
		 profile__text(page->profile, kind->kind));
	return label;
}

static size_t label_width(const struct page *page, const struct process_profile *program)
{
	size_t width = strlen("kind");

	vec_for_each(kind, &program->pauses) {
		if ((*kind)->lengths.count)
			width = MAX(width, text_width(label_of(page, *kind).text));
	}
	return MIN(width, KIND_WIDTH_MAX);
}

static void print_row(struct page *page, enum style style, const char *label, size_t width,
		      const struct figure cells[5])
{
	page__print(page, STYLE_PLAIN, "  ");
	page__left(page, style, label, width);
	for (size_t i = 0; i < 5; i++) {
		page__print(page, STYLE_PLAIN, " ");
		page__right(page, style, cells[i].text, COLUMN_WIDTH);
	}
	page__print(page, STYLE_PLAIN, "\n");
}

static void print_table(struct page *page, const struct process_profile *program, bool is_gc)
{
	static const struct figure headings[] = {
		{ "count" }, { "total" }, { "p50" }, { "p99" }, { "max" }
	};
	size_t width = label_width(page, program);

	print_row(page, STYLE_FAINT, "kind", width, headings);
	vec_for_each(entry, &program->pauses) {
		const struct pause_profile *kind = *entry;
		struct figure cells[] = {
			format_count(kind->lengths.count),
			format_duration((double)kind->lengths.total),
			format_duration(pause_profile__p50(kind)),
			format_duration(pause_profile__p99(kind)),
			format_duration((double)kind->lengths.max),
		};

		if (kind->is_gc == is_gc && kind->lengths.count)
			print_row(page, STYLE_PLAIN, label_of(page, kind).text, width, cells);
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

static void print_histogram(struct page *page, const struct histogram *lengths)
{
	uint64_t counts[ROWS] = { 0 };
	uint64_t tallest = 0;
	int first = ROWS, row = 0;

	if (histogram__bucketed(lengths) != lengths->count)
		return;
	vec_for_each(bucket, &lengths->buckets) {
		while (row + 1 < ROWS && (double)bucket__low(bucket) >= row_low(row + 1))
			row++;
		counts[row] += bucket->count;
		tallest = MAX(tallest, counts[row]);
		first = MIN(first, row);
	}
	page__print(page, STYLE_PLAIN, "\n");
	for (int at = first; at <= row; at++)
		print_bar(page, at, counts[at], tallest);
}

/* The collector's own frames come first, so it takes more of them than an allocation does. */
static void print_stack(struct page *page, uint32_t stack)
{
	const struct profile *profile = page->profile;
	uint32_t names[STACK_NAMES];
	size_t count = 0, shown = 0;

	for (stack = summary__caller(profile, stack); stack && count < STACK_NAMES;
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

static void print_longest(struct page *page, const struct process_profile *program)
{
	size_t count = MIN(program->longest.count, page->brief ? 2u : 5u);

	if (count)
		page__print(page, STYLE_PLAIN, "\n  Longest:\n");
	for (size_t i = 0; i < count; i++) {
		const struct pause_record *record = &program->longest.items[i];

		page__right(page, STYLE_STRONG, format_duration((double)record->length_ns).text,
			    10);
		page__print(page, STYLE_PLAIN, "  ");
		page__left(page, STYLE_PLAIN, label_of(page, record->kind).text,
			   label_width(page, program));
		page__print(page, STYLE_PLAIN, "  ");
		print_when(page, record->start_ns);
		page__print(page, STYLE_FAINT, "  thread %d", record->tid);
		summary__pause_details(page, record);
		if (record->own_ns < record->length_ns)
			page__print(
				page, STYLE_FAINT, ", with %s of pauses inside it",
				format_duration((double)(record->length_ns - record->own_ns)).text);
		page__print(page, STYLE_PLAIN, "\n");
		print_stack(page, record->stack);
	}
}

void summary__pauses(struct page *page, const struct process_profile *program)
{
	double traced_ns = (double)process_profile__pauses_traced_ns(program, page->profile);
	struct histogram lengths = { 0 };
	bool other_stops = false;

	vec_for_each(kind, &program->pauses) {
		if ((*kind)->is_gc)
			histogram__merge(&lengths, &(*kind)->lengths);
		else
			other_stops |= (*kind)->lengths.count > 0;
	}
	if (lengths.count) {
		page__print(page, STYLE_PLAIN, "\n");
		page__print(page, STYLE_STRONG, "Pauses: %s%s stopped",
			    program->has_unseen_pauses || page->profile->lost.pauses ? "at least "
										     : "",
			    format_duration((double)program->stopped_ns).text);
		if (traced_ns >= (double)program->stopped_ns && traced_ns > 0)
			page__print(page, STYLE_STRONG, ", %s of %s time",
				    format_percent((double)program->stopped_ns / traced_ns).text,
				    program->instances > 1 ? "their" : "the");
		page__print(page, STYLE_PLAIN, "\n");
		if (program->has_unseen_pauses)
			page__print(
				page, STYLE_WARNING,
				"  Some pauses are missing: counts, totals and maxima are lower bounds\n");
		print_table(page, program, true);
		summary__tuning(page, program);
		print_histogram(page, &lengths);
		print_longest(page, program);
	}
	if (!lengths.count && program->has_unseen_pauses)
		page__print(page, STYLE_STRONG, "\nPauses: unknown\n");
	else if (!lengths.count && program->pauses_traced_ns && program->pauses.count)
		page__print(page, STYLE_PLAIN,
			    "\nPauses: none seen in this stretch of the trace\n");
	if (other_stops) {
		page__print(page, STYLE_PLAIN, "\nOther stops, not for GC:\n");
		print_table(page, program, false);
	}
	vec_free(&lengths.buckets);
}
