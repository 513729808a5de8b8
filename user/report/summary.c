/*
 * The summary, which is read in an incident: the answer first, then what may be wrong with it.
 * Processes are grouped by program, and the programs that paused or allocated most come first.
 */
#include "report/summary.h"

#include <math.h>

#include "digest/caveats.h"
#include "profile/censuses.h"
#include "profile/process.h"
#include "util/units.h"

#define PROGRAMS_IN_FULL 3
#define PROGRAMS_LISTED 10
#define CENSUSES_SHOWN 10
#define PROGRAM_WIDTH 16
#define RUNTIMES_NAMED 6

struct program {
	struct process_profile *sum; /* of all the processes of one name */
	double bytes;		     /* as far as they are known */
	double least_bytes;
	double touched; /* new memory */
	bool estimated;
	bool unknown;
	bool active;
	double importance;
	size_t place;
};

typedef VEC(struct program) program_list;

static void measure(struct program *program)
{
	vec_for_each(entry, &program->sum->heaps) {
		const struct heap_profile *heap = *entry;

		if (!heap_profile__saw_anything(heap))
			continue;
		program->active = true;
		program->estimated |= heap->estimated;
		program->unknown |= isnan(heap->bytes);
		program->least_bytes += heap_profile__total(heap).low;
		program->bytes += isnan(heap->bytes) ? heap_profile__total(heap).low : heap->bytes;
	}
	if (program->sum->faults)
		program->touched = program->sum->faults->touched.bytes;
	program->active |= program->touched > 0;
	vec_for_each(kind, &program->sum->pauses)
		program->active |= (*kind)->lengths.count > 0;
}

static int by_importance(const void *left, const void *right)
{
	const struct program *a = left, *b = right;

	return COMPARE(b->active, a->active) ?: COMPARE(b->importance, a->importance) ?: COMPARE(a->place, b->place);
}

static void group(const struct profile *profile, program_list *programs)
{
	struct copier same = { .from = profile };
	struct interner places = { .key_size = sizeof(uint32_t) };
	double bytes = 1, touched = 1, stopped_ns = 1;

	vec_for_each(entry, &profile->processes) {
		const struct process_profile *process = *entry;
		size_t place;

		if (process_profile__is_census(process))
			continue;
		place = interner__add(&places, &process->comm, sizeof(process->comm), SIZE_MAX);
		if (place >= programs->count) {
			vec_push(programs, (struct program){ process_profile__new(process->comm),
							     .place = place });
			vec_last(programs)->sum->pid = process->pid;
		}
		process_profile__absorb(programs->items[place].sum, process, &same);
	}
	interner__clear(&places);
	vec_for_each(program, programs) {
		measure(program);
		bytes += program->bytes;
		touched += program->touched;
		stopped_ns += (double)program->sum->stopped_ns;
	}
	vec_for_each(program, programs)
		program->importance = program->bytes / bytes + program->touched / touched +
				      (double)program->sum->stopped_ns / stopped_ns;
	vec_sort(programs, by_importance);
}

/* How long the program was there: its processes may have run in turn, at once, or days apart. */
static double wall_ns(const struct profile *profile, const struct process_profile *sum)
{
	uint64_t traced_ns = process_profile__traced_ns(sum, profile);

	if (sum->instances == 1)
		return (double)traced_ns;
	if (profile->recordings > 1)
		return (double)MIN(traced_ns, profile->duration_ns);
	return (double)MIN(traced_ns, sum->end_ns - sum->start_ns);
}

static void print_identity(struct page *page, const struct process_profile *sum)
{
	const struct profile *profile = page->profile;

	page__print(page, STYLE_STRONG, "%s",
		    sum->comm ? profile__text(profile, sum->comm) : "[unnamed]");
	if (sum->instances > 1)
		page__print(page, STYLE_PLAIN, " (%s processes)",
			    format_count(sum->instances).text);
	else if (sum->pid)
		page__print(page, STYLE_PLAIN, " (pid %d)", sum->pid);
	if (*whereabouts__home(&sum->where, profile))
		page__print(page, STYLE_PLAIN, " in %s", whereabouts__home(&sum->where, profile));
	for (size_t i = 0; i < MIN(sum->runtimes.count, RUNTIMES_NAMED); i++) {
		const struct runtime_profile *runtime = &sum->runtimes.items[i];

		page__print(page, STYLE_PLAIN, "%s%s%s%s", i ? ", " : "   ",
			    profile__text(profile, runtime->name), runtime->version ? " " : "",
			    profile__text(profile, runtime->version));
	}
	if (sum->runtimes.count > RUNTIMES_NAMED)
		page__print(page, STYLE_PLAIN, " and %zu more",
			    sum->runtimes.count - RUNTIMES_NAMED);
}

static void print_title(struct page *page, const struct process_profile *sum)
{
	print_identity(page, sum);
	page__print(page, STYLE_PLAIN, "   %s\n",
		    format_duration(wall_ns(page->profile, sum)).text);
}

static void print_census(struct page *page, const struct process_profile *process)
{
	const struct profile *profile = page->profile;
	struct figure stamp = format_timestamp(profile->start_unix_ns + process->census->time_ns -
					       profile->start_ns);

	print_identity(page, process);
	page__print(page, STYLE_PLAIN, "   %s",
		    process->census->series.points.count > 1 ? "last census" : "census");
	if (profile->start_unix_ns)
		page__print(page, STYLE_PLAIN, " at %.10s %.8s", stamp.text,
			    stamp.text + strlen("YYYY-MM-DDT"));
	page__print(page, STYLE_PLAIN, "\n");
	summary__census(page, process->census);
}

/* Each by itself: heaps are never added up. */
static void print_censuses(struct page *page)
{
	bool is_first = profile__is_census(page->profile);
	size_t count = 0;

	vec_for_each(process, &page->profile->processes) {
		if (!(*process)->census || count++ >= CENSUSES_SHOWN)
			continue;
		page__print(page, STYLE_PLAIN, "%s", is_first ? "" : "\n");
		print_census(page, *process);
		is_first = false;
	}
	if (count > CENSUSES_SHOWN)
		page__print(page, STYLE_PLAIN,
			    "\nAnd %s more censuses; --pid chooses among them.\n",
			    format_count(count - CENSUSES_SHOWN).text);
}

static void print_program(struct page *page, const struct process_profile *sum)
{
	const struct profile *profile = page->profile;

	print_title(page, sum);
	summary__leaks(page, sum);
	summary__pauses(page, sum);
	summary__live(page, sum);
	summary__allocations(page, sum, wall_ns(profile, sum));
	summary__faults(page, sum, wall_ns(profile, sum));
}

static void print_overview_row(struct page *page, enum style style, const char *name,
			       const char *processes, const char *stopped, const char *allocated)
{
	page__print(page, STYLE_PLAIN, "  ");
	page__left(page, style, name, PROGRAM_WIDTH);
	page__right(page, style, processes, 11);
	page__right(page, style, stopped, 13);
	page__right(page, style, allocated, 19);
	page__print(page, STYLE_PLAIN, "\n");
}

static struct figure format_stopped(const struct process_profile *sum)
{
	struct figure figure;

	if (!sum->stopped_ns)
		return sum->has_unseen_pauses ? (struct figure){ "unknown" }
					      : (struct figure){ "-" };
	snprintf(figure.text, sizeof(figure.text), "%s%.40s", sum->has_unseen_pauses ? "≥ " : "",
		 format_duration((double)sum->stopped_ns).text);
	return figure;
}

static void print_overview(struct page *page, const program_list *programs)
{
	size_t listed = MIN(programs->count, PROGRAMS_LISTED);
	uint64_t processes = 0;

	vec_for_each(program, programs)
		processes = saturating_add(processes, program->sum->instances);
	page__print(page, STYLE_STRONG, "%s processes of %s programs", format_count(processes).text,
		    format_count(programs->count).text);
	page__print(page, STYLE_PLAIN, "   %s\n\n",
		    format_duration((double)page->profile->duration_ns).text);
	print_overview_row(page, STYLE_FAINT, "program", "processes", "stopped", "allocated");
	for (size_t i = 0; i < listed; i++) {
		const struct program *program = &programs->items[i];
		const struct process_profile *sum = program->sum;
		char allocated[64] = "-";

		if (program->unknown && !program->bytes)
			snprintf(allocated, sizeof(allocated), "unknown");
		else if (program->unknown || (program->estimated && sum->late_ns))
			snprintf(allocated, sizeof(allocated), "at least %s",
				 format_rough_size(program->least_bytes).text);
		else if (program->estimated)
			snprintf(allocated, sizeof(allocated), "about %s",
				 format_rough_size(program->bytes).text);
		else if (sum->heaps.count)
			snprintf(allocated, sizeof(allocated), "%s%s",
				 sum->late_ns ? "at least " : "", format_size(program->bytes).text);
		print_overview_row(page, STYLE_PLAIN, profile__text(page->profile, sum->comm),
				   format_count(sum->instances).text, format_stopped(sum).text,
				   allocated);
	}
	if (listed < programs->count)
		page__print(page, STYLE_PLAIN, "  and %s more, which are in the recording\n",
			    format_count(programs->count - listed).text);
}

static void print_line(struct page *page, enum style style, const char *text)
{
	page__print(page, style, "%s", text);
	page__print(page, STYLE_PLAIN, "\n");
}

static void print_caveats(struct page *page)
{
	const struct profile *profile = page->profile;
	struct sentence overhead = caveats__overhead(profile);
	bool is_traced = !profile__is_census(profile);
	sentences notes = { 0 }, losses = { 0 };

	caveats__notes(profile, NULL, 0, &notes);
	caveats__losses(profile, &losses);
	if (is_traced || profile->recordings > 1 || notes.count || losses.count)
		page__print(page, STYLE_PLAIN, "\n");
	if (profile->recordings > 1)
		page__print(page, STYLE_PLAIN, "Merged from %s recordings.\n",
			    format_count(profile->recordings).text);
	page__caveats(page, "", &notes);
	if (page->has_ranges)
		print_line(page, STYLE_PLAIN, RANGES_LEGEND);
	if (*caveats__advice(profile))
		print_line(page, STYLE_PLAIN, caveats__advice(profile));
	if (profile->timeline.dropped && !profile->is_filtered)
		page__print(
			page, STYLE_PLAIN,
			"The timeline keeps the latest and longest %s pauses. The other %s are in every figure above.\n",
			format_count(timeline__count(&profile->timeline)).text,
			format_count(profile->timeline.dropped).text);
	if (is_traced && caveats__nothing_lost(profile))
		page__print(page, STYLE_PLAIN, "%s%sNothing lost.\n", overhead.text,
			    *overhead.text ? " " : "");
	else if (*overhead.text)
		print_line(page, STYLE_PLAIN, overhead.text);
	page__caveats(page, "", &losses);
}

int summary__write(const struct profile *profile, const struct report_options *options, FILE *out)
{
	struct page page = {
		.profile = profile, .out = out, .color = options->color, .top = options->top
	};
	program_list programs = { 0 };

	group(profile, &programs);
	page.brief = programs.count > 1 && programs.items[1].active;
	if (programs.count > 1)
		print_overview(&page, &programs);
	for (size_t i = 0; i < MIN(programs.count, PROGRAMS_IN_FULL); i++) {
		if (programs.count > 1 && !programs.items[i].active)
			break;
		page__print(&page, STYLE_PLAIN, "%s", programs.count > 1 ? "\n" : "");
		print_program(&page, programs.items[i].sum);
	}
	if (!profile->processes.count)
		print_line(&page, STYLE_STRONG, caveats__why_no_allocations(profile));
	else if (programs.count && !programs.items[0].active)
		page__print(&page, STYLE_PLAIN, "\n%s\n%s\n", caveats__why_no_pauses(profile),
			    caveats__why_no_allocations(profile));
	print_censuses(&page);
	print_caveats(&page);
	vec_for_each(program, &programs)
		process_profile__free(program->sum);
	vec_free(&programs);
	vec_free(&page.said);
	return 0;
}

void summary__write_brief(const struct profile *profile, const struct process_profile *process,
			  size_t sites, FILE *out)
{
	struct page page = { .profile = profile, .out = out, .top = sites, .brief = true };

	print_title(&page, process);
	summary__leaks(&page, process);
	summary__allocations(&page, process, wall_ns(profile, process));
	summary__pauses(&page, process);
	summary__live(&page, process);
	vec_free(&page.said);
}
