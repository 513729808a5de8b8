/* The summary, which is read in an incident: the answer first, then what may be wrong with it. */
#include "digest/findings.h"
#include "profile/censuses.h"
#include "report/summary_pauses.h"
#include "util/text.h"

#define PROGRAMS_LISTED 10
#define CENSUSES_SHOWN 10
#define RUNTIMES_NAMED 6
#define PROGRAM_WIDTH 16
#define FIRST_NAME_WIDTH_MAX 44
#define SHARE_WIDTH 6
#define RATE_WIDTH 15
#define COLUMN_WIDTH 11

struct summary {
	struct page page;
	struct interner said; /* of the findings, so that the end need not say it again */
};

static size_t range_width(const struct rank *rank)
{
	return *rank->range.text ? 2 + text_width(rank->range.text) : 0;
}

/* Returns its width. */
static size_t print_figure(struct page *page, const struct ranking *ranking,
			   const struct rank *rank, size_t ranges)
{
	bool is_rate = ranking->metric == METRIC_GROWTH;
	size_t width = is_rate ? RATE_WIDTH : SHARE_WIDTH;

	page__right(page, STYLE_STRONG, rank->figure.text, width);
	if (is_rate)
		page__right(page, STYLE_FAINT, rank->range.text, ranges);
	else
		page__range(page, rank->range, ranges);
	page__print(page, STYLE_PLAIN, "  ");
	return width + ranges + 2;
}

static void print_ranking(struct page *page, const struct ranking *ranking)
{
	size_t names = 0, ranges = range_width(&ranking->rest);

	if (ranking->title)
		page__print(page, STYLE_PLAIN, "  %s\n", ranking->title);
	vec_for_each(rank, &ranking->ranks) {
		names = MAX(names, text_width(profile__text(page->profile, rank->site.names[0])));
		ranges = MAX(ranges, range_width(rank));
	}
	names = MIN(names, FIRST_NAME_WIDTH_MAX);
	vec_for_each(rank, &ranking->ranks) {
		const char *name = profile__text(page->profile, rank->site.names[0]);
		size_t room = SUMMARY_WIDTH - print_figure(page, ranking, rank, ranges);

		if (rank->site.count > 1) {
			page__left(page, STYLE_PLAIN, name, names);
			page__callers(page, rank->site.names + 1, rank->site.count - 1,
				      room - MIN(names, room));
		} else {
			page__clipped(page, STYLE_PLAIN, name, room);
		}
		page__print(page, STYLE_PLAIN, "\n");
	}
	if (ranking->others) {
		print_figure(page, ranking, &ranking->rest, ranges);
		page__print(page, STYLE_FAINT, "%s",
			    format_plural(ranking->others, "other site").text);
		page__print(page, STYLE_PLAIN, "\n");
	}
}

static void print_row(struct page *page, enum style style, const char *const cells[])
{
	for (size_t i = 0; i < TABLE_FIGURES; i++) {
		page__print(page, STYLE_PLAIN, " ");
		page__right(page, style, cells[i], COLUMN_WIDTH - 1);
	}
	page__print(page, STYLE_PLAIN, "  ");
	page__clipped(page, style, cells[TABLE_FIGURES],
		      SUMMARY_WIDTH - TABLE_FIGURES * COLUMN_WIDTH - 2);
	page__print(page, STYLE_PLAIN, "\n");
}

static void print_table(struct page *page, const struct census_table *table)
{
	if (table->rows.count)
		print_row(page, STYLE_FAINT, table->headings);
	vec_for_each(row, &table->rows)
		print_row(page, STYLE_PLAIN,
			  (const char *[]){ row->figures[0].text, row->figures[1].text,
					    row->figures[2].text, row->name });
	if (table->others)
		page__print(page, STYLE_FAINT, "  and %s more%s%s; --top shows them\n",
			    format_count(table->others).text,
			    *table->others_bytes.text ? ", with " : "", table->others_bytes.text);
}

static void print_heading(struct page *page, const struct finding *finding)
{
	page__print(page, STYLE_STRONG, "%s%s%s%s%s", finding->title.text,
		    *finding->amount.text ? ": " : "", finding->amount.text,
		    *finding->rate.text ? ", " : "", finding->rate.text);
	if (finding->detail)
		page__print(page, STYLE_PLAIN, "%s%s", *finding->detail == ',' ? "" : " ",
			    finding->detail);
	page__print(page, STYLE_PLAIN, "\n");
}

static void print_finding(struct summary *summary, const struct findings *findings,
			  const struct finding *finding)
{
	const struct process_profile *sum = findings->scope->sum;
	struct page *page = &summary->page;

	page__print(page, STYLE_PLAIN, "\n");
	if (*finding->title.text)
		print_heading(page, finding);
	page__sentences(page, "  ", &finding->qualifiers);
	vec_for_each(sentence, &finding->qualifiers)
		interner__add(&summary->said, sentence->text, strlen(sentence->text), SIZE_MAX);
	if (finding->is_first &&
	    (finding->topic == TOPIC_PAUSES || finding->topic == TOPIC_OTHER_STOPS))
		summary__pause_kinds(page, sum, finding->topic == TOPIC_PAUSES);
	vec_for_each(ranking, &finding->rankings)
		print_ranking(page, ranking);
	print_table(page, &finding->table);
	page__sentences(page, "  ", &finding->remarks);
	if (finding->is_first && finding->topic == TOPIC_PAUSES) {
		summary__pause_histogram(page, sum);
		summary__longest_pauses(page, sum, findings->is_brief ? 2 : 5);
	}
}

static void print_identity(struct page *page, const struct scope *scope)
{
	const struct profile *profile = page->profile;
	const struct process_profile *sum = scope->sum;

	page__print(page, STYLE_STRONG, "%s",
		    sum->comm ? profile__text(profile, sum->comm) : "[unnamed]");
	if (*scope__which(scope).text)
		page__print(page, STYLE_PLAIN, " (%s)", scope__which(scope).text);
	if (*where_names__service(&sum->where, profile))
		page__print(page, STYLE_PLAIN, " in %s",
			    where_names__service(&sum->where, profile));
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

/* With `stacks_first`, allocations come before all but leaks. */
static void print_program(struct summary *summary, struct findings findings, bool stacks_first)
{
	print_identity(&summary->page, findings.scope);
	page__print(&summary->page, STYLE_PLAIN, "   %s\n",
		    format_duration(findings.scope->wall_ns).text);
	findings__of_trace(&findings);
	for (int pass = 0; pass < 2; pass++) {
		vec_for_each(finding, &findings.list) {
			bool waits = stacks_first && finding->topic != TOPIC_LEAKS &&
				     finding->topic != TOPIC_ALLOCATIONS;

			if (waits == pass)
				print_finding(summary, &findings, finding);
		}
	}
	findings__clear(&findings);
}

static void print_census(struct summary *summary, const struct process_profile *process, size_t top)
{
	struct page *page = &summary->page;
	const struct profile *profile = page->profile;
	struct figure stamp = format_timestamp(profile->start_unix_ns + process->census->time_ns -
					       profile->start_ns);
	struct scope scope;
	struct findings findings = { &scope, .top = top };

	scope__of_process(&scope, profile, process);
	print_identity(page, &scope);
	page__print(page, STYLE_PLAIN, "   %s",
		    process->census->series.points.count > 1 ? "last census" : "census");
	if (profile->start_unix_ns)
		page__print(page, STYLE_PLAIN, " at %.10s %.8s", stamp.text,
			    stamp.text + strlen("YYYY-MM-DDT"));
	page__print(page, STYLE_PLAIN, "\n");
	findings__of_census(&findings);
	vec_for_each(finding, &findings.list)
		print_finding(summary, &findings, finding);
	findings__clear(&findings);
	scope__clear(&scope);
}

/* Each by itself: heaps are never added up. */
static void print_censuses(struct summary *summary, size_t top)
{
	struct page *page = &summary->page;
	bool is_first = profile__is_census(page->profile);
	size_t count = 0;

	vec_for_each(process, &page->profile->processes) {
		if (!(*process)->census || count++ >= CENSUSES_SHOWN)
			continue;
		page__print(page, STYLE_PLAIN, "%s", is_first ? "" : "\n");
		print_census(summary, *process, top);
		is_first = false;
	}
	if (count > CENSUSES_SHOWN)
		page__print(page, STYLE_PLAIN,
			    "\nAnd %s more censuses; --pid chooses among them.\n",
			    format_count(count - CENSUSES_SHOWN).text);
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

static void print_overview(struct page *page, const struct digest *digest)
{
	size_t count = digest->programs.count, listed = MIN(count, PROGRAMS_LISTED);
	uint64_t processes = 0;

	vec_for_each(program, &digest->programs)
		processes = saturating_add(processes, program->sum->instances);
	page__print(page, STYLE_STRONG, "%s processes of %s programs", format_count(processes).text,
		    format_count(count).text);
	page__print(page, STYLE_PLAIN, "   %s\n\n",
		    format_duration((double)page->profile->duration_ns).text);
	print_overview_row(page, STYLE_FAINT, "program", "processes", "stopped", "allocated");
	for (size_t i = 0; i < listed; i++) {
		const struct scope *program = &digest->programs.items[i];

		print_overview_row(page, STYLE_PLAIN,
				   profile__text(page->profile, program->sum->comm),
				   format_count(program->sum->instances).text,
				   scope__stopped(program).text, scope__allocated(program).text);
	}
	if (listed < count)
		page__print(page, STYLE_PLAIN, "  and %s more, which are in the recording\n",
			    format_count(count - listed).text);
}

static void print_closing(struct summary *summary)
{
	struct page *page = &summary->page;
	sentences closing = { 0 };

	caveats__notes(page->profile, &closing);
	caveats__closing(page->profile, page->has_ranges, &closing);
	if (closing.count || !profile__is_census(page->profile))
		page__print(page, STYLE_PLAIN, "\n");
	vec_for_each(sentence, &closing) {
		if (interner__find(&summary->said, sentence->text, strlen(sentence->text)) ==
		    INTERNER_ABSENT)
			page__sentences(page, "", &(sentences){ sentence, 1, 1 });
	}
	sentences__clear(&closing);
}

int summary__write(const struct profile *profile, const struct report_options *options, FILE *out)
{
	struct summary summary = { .page = { profile, out, .color = options->color } };
	struct page *page = &summary.page;
	struct digest digest;

	digest__init(&digest, profile);
	if (digest.programs.count > 1)
		print_overview(page, &digest);
	for (size_t i = 0; i < digest.leading; i++) {
		struct findings findings = { &digest.programs.items[i], options->top,
					     .is_brief = digest.leading > 1 };

		page__print(page, STYLE_PLAIN, "%s", digest.programs.count > 1 ? "\n" : "");
		print_program(&summary, findings, false);
	}
	if (!profile->processes.count)
		page__print(page, STYLE_STRONG, "%s\n", caveats__why_no_allocations(profile));
	else if (digest.programs.count && !digest.programs.items[0].is_active)
		page__print(page, STYLE_PLAIN, "\n%s\n%s\n", caveats__why_no_pauses(profile),
			    caveats__why_no_allocations(profile));
	print_censuses(&summary, options->top);
	print_closing(&summary);
	digest__clear(&digest);
	interner__clear(&summary.said);
	return 0;
}

void summary__write_brief(const struct profile *profile, const struct process_profile *process,
			  size_t sites, FILE *out)
{
	struct summary summary = { .page = { profile, .out = out } };
	struct scope scope;

	scope__of_process(&scope, profile, process);
	print_program(&summary, (struct findings){ &scope, sites, .is_brief = true }, true);
	scope__clear(&scope);
	interner__clear(&summary.said);
}
