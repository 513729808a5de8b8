/* gctrace top: its options, its keys and its pages. */
#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/endless.h"
#include "cli/usage.h"
#include "target/process.h"
#include "top/rows.h"
#include "top/terminal.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/units.h"

#define DEFAULT_EVERY_NS (2 * NS_PER_S)
#define MIN_EVERY_NS (100 * NS_PER_MS)
#define HEADING_LINES 3
#define STACKS_SHOWN 8
#define NOTE_WIDTH 79
#define REVERSE "\033[7m"
#define PLAIN "\033[0m"

static const char help[] =
	"Usage: gctrace top [options]\n"
	"\n"
	"A live table of the processes that pause or allocate. STOPPED and ALLOC/S are since the\n"
	"last refresh, and P99 and WORST since the start. HEAP is what the last collection left, or\n"
	"with --live what is not yet freed. ~ marks an estimate, > a part, and ? a figure that is\n"
	"not known; the end of the row says more. When not on a terminal, it prints plain lines.\n"
	"\n"
	"What to trace (by default, -a):\n" TARGET_OPTIONS_HELP
	"  -p, --children, -d, --only, --live, --pause, --alloc, --budget, --method and --interval\n"
	"  are as in `gctrace --help`.\n"
	"\n"
	"      --every TIME        between refreshes (2s)\n"
	"      --sort COLUMN       stopped (the default), p99, worst, alloc, heap or rss\n"
	"\n"
	"Keys: s, p, w, a, h and r sort; the arrows, j and k choose a process; Enter shows its pauses\n"
	"and top stacks, and goes back; n shows the notes; q ends.\n";

struct top {
	struct trace_request request;
	uint64_t every_ns;
	struct endless endless;
	struct terminal terminal;
	struct rows rows;
	const struct process_profile *chosen; /* or NULL */
	bool shows_chosen;
	bool shows_notes;
	bool is_stale; /* the screen is */
};

static int parse_every(const struct command_option *option, const char *text, struct error *error)
{
	uint64_t *ns = option->value;

	if (parse_duration(option->name, text, ns, error))
		return -EINVAL;
	return *ns >= MIN_EVERY_NS ? 0
				   : error__refuse(error, option->name, text, "give 100ms or more");
}

static int parse_order(const struct command_option *option, const char *text, struct error *error)
{
	struct rows *rows = option->value;

	for (int column = 0; column < COLUMN_COUNT; column++) {
		rows->order = column;
		if (!strcmp(text, columns[column].name))
			return 0;
	}
	return error__refuse(error, option->name, text,
			     "use stopped, p99, worst, alloc, heap or rss");
}

static void on_interval(void *context, const struct interval *interval)
{
	struct top *top = context;

	rows__add(&top->rows, interval);
	if (interval->reason != CUT_EXIT || top->chosen != interval->process)
		return;
	top->chosen = NULL;
	top->shows_chosen = false;
	top->is_stale = true;
}

static void on_suspend(void *context)
{
	terminal__leave(&((struct top *)context)->terminal);
}

/* The first, until the user chooses one. */
static size_t place_of_chosen(const struct top *top)
{
	for (size_t i = 0; i < top->rows.shown.count; i++) {
		if (top->rows.shown.items[i]->process == top->chosen)
			return i;
	}
	return 0;
}

static void choose(struct top *top, int step)
{
	ssize_t last = (ssize_t)top->rows.shown.count - 1;
	ssize_t place = (ssize_t)place_of_chosen(top) + step;

	if (last >= 0)
		top->chosen = top->rows.shown.items[MAX(MIN(place, last), 0)]->process;
}

static void take_key(struct top *top, int key)
{
	top->is_stale = true;
	for (int column = 0; column < COLUMN_COUNT; column++) {
		if (key != columns[column].name[0])
			continue;
		top->rows.order = column;
		rows__sort(&top->rows);
	}
	if (key == KEY_UP || key == 'k')
		choose(top, -1);
	else if (key == KEY_DOWN || key == 'j')
		choose(top, 1);
	else if (key == '\n')
		choose(top, 0);
	top->shows_notes = key == 'n' && !top->shows_notes;
	if (key == '\n' || key == KEY_ESCAPE)
		top->shows_chosen = key == '\n' && top->chosen && !top->shows_chosen;
	top->endless.is_over |= key == 'q' || key == KEY_HANGUP;
}

static void print_status(const struct top *top, FILE *out)
{
	const struct profile *profile = tracer__profile(top->endless.tracer);
	uint64_t counts[OMISSION_COUNT];

	tracer__count_omissions(top->endless.tracer, counts);
	fprintf(out, "%.19s   %s traced", format_timestamp(clock_ns(CLOCK_REALTIME)).text,
		format_count(counts[NOT_OMITTED]).text);
	for (int omission = NOT_OMITTED + 1; omission < OMISSION_COUNT; omission++) {
		if (counts[omission])
			fprintf(out, ", %s %s", format_count(counts[omission]).text,
				omission_name(omission));
	}
	if (profile->lost.missed_processes)
		fprintf(out, ", %s ended too soon",
			format_count(profile->lost.missed_processes).text);
	if (profile->lost.pauses)
		fprintf(out, "; %s pauses lost", format_count(profile->lost.pauses).text);
	if (profile->lost.frees)
		fprintf(out, "; %s frees lost", format_count(profile->lost.frees).text);
	if (profile->lost.blind_spots)
		fputs("; blind spots: see the notes", out);
	fputc('\n', out);
}

static void print_table(const struct top *top, FILE *out)
{
	bool is_screen = top->terminal.is_full_screen;
	size_t room =
		is_screen ? MAX(terminal_height(), HEADING_LINES + 1) - HEADING_LINES : SIZE_MAX;
	size_t chosen = place_of_chosen(top), first = chosen < room ? 0 : chosen + 1 - room;

	print_status(top, out);
	if (is_screen)
		fputs("Sort: s p w a h r   Choose: arrows   Stacks: Enter   Notes: n   End: q\n",
		      out);
	rows__print_heading(&top->rows, out);
	fputc('\n', out);
	for (size_t i = first; i < top->rows.shown.count && i - first < room; i++) {
		bool is_marked = is_screen && i == chosen;

		fputs(is_marked ? REVERSE : "", out);
		row__print(top->rows.shown.items[i], tracer__profile(top->endless.tracer), out);
		fputs(is_marked ? PLAIN "\n" : "\n", out);
	}
	fputc('\n', out);
}

static void print_chosen(const struct top *top, FILE *out)
{
	fputs("Back: Enter   End: q\n", out);
	summary__write_brief(tracer__snapshot(top->endless.tracer), top->chosen, STACKS_SHOWN, out);
}

/* The latest first, since the screen may not hold them all. */
static void print_notes(const struct top *top, FILE *out)
{
	const struct diagnostics *notes = &tracer__profile(top->endless.tracer)->diagnostics;

	fprintf(out, "Back: n   End: q\n%s", notes->list.count ? "" : "\nThere are no notes.\n");
	for (size_t i = notes->list.count; i--;) {
		fputc('\n', out);
		for (const char *rest = notes->list.items[i].text; *rest;) {
			size_t size = text_prefix(rest, NOTE_WIDTH);
			const char *blank = rest[size] ? memrchr(rest, ' ', size) : NULL;

			size = blank ? (size_t)(blank + 1 - rest) : size;
			fprintf(out, "%.*s\n", (int)size, rest);
			rest += size;
		}
	}
}

static void show(struct top *top)
{
	char *lines = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&lines, &size);

	if (!out)
		return;
	if (top->shows_notes)
		print_notes(top, out);
	else if (top->shows_chosen)
		print_chosen(top, out);
	else
		print_table(top, out);
	fclose(out);
	top->is_stale = !terminal__show(&top->terminal, lines);
	free(lines);
}

static void watch(struct top *top)
{
	struct endless *endless = &top->endless;
	/* The first table comes sooner. */
	uint64_t refresh_ns = now_ns() + MIN(top->every_ns, NS_PER_S);
	bool has_keys = terminal_is_usable();

	if (has_keys) {
		terminal__enter(&top->terminal);
		endless__watch(endless, STDIN_FILENO);
		top->is_stale = true;
	}
	while (!endless->is_over) {
		bool was_woken = endless__step(endless, refresh_ns);

		if (endless->was_suspended && has_keys && terminal_is_usable())
			terminal__enter(&top->terminal);
		top->is_stale |= endless->was_suspended;
		endless->was_suspended = false;
		for (int key;
		     was_woken && has_keys && !endless->is_over && (key = terminal_read_key());)
			take_key(top, key);
		if (now_ns() >= refresh_ns) {
			rows__refresh(&top->rows, tracer__snapshot(endless->tracer));
			refresh_ns = saturating_add(now_ns(), top->every_ns);
			top->is_stale = true;
		}
		if (top->is_stale)
			show(top);
		endless->is_over |= !terminal__flush(&top->terminal);
		if (!has_keys)
			endless__tell_notes(endless);
		if (endless__wants_compaction(endless, false))
			tracer__compact_stacks(endless->tracer);
	}
	terminal__leave(&top->terminal);
}

static uint64_t read_rss(int pid)
{
	return process__resident_size(&(struct process){ .pid = pid, .tid = pid });
}

static int run_top(void *context)
{
	struct top *top = context;
	struct error error;
	int err;

	top->request.trace.on_interval = on_interval;
	top->request.trace.context = top;
	top->endless.on_suspend = on_suspend;
	err = endless__open(&top->endless, &top->request, &error);
	if (err) {
		error__print(&error);
	} else {
		tracer__start(top->endless.tracer);
		watch(top);
	}
	endless__close(&top->endless);
	rows__clear(&top->rows);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int top_command(int argc, char **argv)
{
	struct top top = { .every_ns = DEFAULT_EVERY_NS, .rows.read_rss = read_rss };
	const struct command_option options[] = {
		{ "--every", .parse = parse_every, &top.every_ns },
		{ "--sort", .parse = parse_order, &top.rows },
		{ 0 },
	};
	struct tracing_command command = { .name = "gctrace top",
					   .help = help,
					   .is_endless = true,
					   .options = options,
					   .run = run_top,
					   .context = &top };

	return run_tracing_command(&command, &top.request, argc, argv);
}
