/* What changed, as a table: pauses by kind, then the sites that changed most. */
#include <math.h>

#include "digest/caveats.h"
#include "digest/diff/comparison.h"
#include "report/text_page.h"
#include "util/text.h"

#define LABEL_WIDTH 30
#define VALUE_WIDTH 14
#define CHANGE_WIDTH 10
#define SITES_SHOWN 15
#define ROWS_PER_KIND 4

struct site_change {
	struct site_names names;
	struct change change;
	bool is_real;
	size_t place;
};

typedef VEC(struct site_change) site_changes;
typedef VEC(const struct pause_profile *) kind_list;

struct table {
	struct page page;
	const struct comparison *comparison;
	struct noise noise; /* of all figures but the totals */
	bool has_noise;
};

static void print_figures(struct table *table, const char *old, const char *new,
			  const struct change *change, bool is_real)
{
	struct page *page = &table->page;
	double rise = change__value(change, NEW) - change__value(change, OLD);
	bool is_noise = !is_real && rise != 0;

	page__right(page, STYLE_PLAIN, old, VALUE_WIDTH);
	page__right(page, STYLE_PLAIN, new, VALUE_WIDTH);
	page__right(page,
		    !is_real   ? STYLE_FAINT
		    : rise > 0 ? STYLE_WARNING
			       : STYLE_STRONG,
		    change__format(change).text, CHANGE_WIDTH);
	page__print(page, STYLE_FAINT, "%s", is_noise ? " ~" : "  ");
	table->has_noise |= is_noise;
}

static void print_change(struct table *table, const struct change *change, enum metric metric,
			 bool is_real)
{
	print_figures(table, change__format_value(change__value(change, OLD), metric).text,
		      change__format_value(change__value(change, NEW), metric).text, change,
		      is_real);
}

static void print_total(struct table *table, enum metric metric)
{
	struct change total = comparison__total(table->comparison, table->page.profile, metric);
	struct noise noise = noise__of_totals();

	page__left(&table->page, STYLE_STRONG, metric__info(metric)->title, LABEL_WIDTH);
	print_change(table, &total, metric, change__is_real(&total, &noise));
	page__print(&table->page, STYLE_PLAIN, "\n");
}

static void print_detail(struct table *table, const char *label, const struct change *change,
			 struct figure (*format)(double), bool is_real)
{
	double old = change__value(change, OLD), new = change__value(change, NEW);

	page__left(&table->page, STYLE_FAINT, label, LABEL_WIDTH);
	print_figures(table, isnan(old) ? "-" : format(old).text,
		      isnan(new) ? "-" : format(new).text, change, is_real);
	page__print(&table->page, STYLE_PLAIN, "\n");
}

static struct figure format_rate(double per_second)
{
	return format_figure("%.*f/s", per_second < 100, per_second);
}

static void print_quantile(struct table *table, const char *label,
			   const struct histogram lengths[SIDES], double quantile)
{
	struct change change = { 0 };

	for (int side = OLD; side < SIDES; side++)
		change.values[side] = quantile == 1 && lengths[side].count
					      ? (double)lengths[side].max
					      : histogram__quantile(&lengths[side], quantile);
	print_detail(table, label, &change, format_duration,
		     quantile_changed(lengths, quantile, &table->noise));
}

static void print_kind(struct table *table, const struct pause_profile *like)
{
	const struct profile *profile = table->page.profile;
	struct pause_changes changes;
	char label[128];

	comparison__pauses(table->comparison, profile, like, &table->noise, &changes);
	snprintf(label, sizeof(label), "  %.60s %.60s", profile__text(profile, like->runtime),
		 profile__text(profile, like->kind));
	page__left(&table->page, STYLE_PLAIN, text_clean((char[128]){ 0 }, 128, label),
		   LABEL_WIDTH);
	print_change(table, &changes.time, METRIC_PAUSE_TIME,
		     change__is_real(&changes.time, &table->noise));
	page__print(&table->page, STYLE_PLAIN, "\n");
	print_detail(table, "    count", &changes.count, format_rate,
		     change__is_real(&changes.count, &table->noise));
	print_quantile(table, "    p99", changes.lengths, 0.99);
	print_quantile(table, "    max", changes.lengths, 1);
	pause_changes__clear(&changes);
}

/* One of each kind of GC pause that happened. */
static void find_kinds(const struct profile *profile, kind_list *kinds)
{
	struct interner seen = { .key_size = 2 * sizeof(uint32_t) };

	vec_for_each(process, &profile->processes) {
		vec_for_each(kind, &(*process)->pauses) {
			uint32_t key[] = { (*kind)->runtime, (*kind)->kind };

			if ((*kind)->is_gc && (*kind)->lengths.count &&
			    interner__add(&seen, key, sizeof(key), SIZE_MAX) == kinds->count)
				vec_push(kinds, *kind);
		}
	}
	interner__clear(&seen);
}

static void find_changes(const struct profile *profile, struct site_weigher *weigher,
			 site_changes *changes)
{
	struct interner places = { .key_size = sizeof(struct site_names) };

	for (size_t i = 0; i < profile->processes.count; i++) {
		stack_set_list sets = { 0 };
		struct site site;

		metric__find_sets(weigher->metric, profile->processes.items[i], &sets);
		vec_for_each(set, &sets) {
			site_weigher__start(weigher, comparison__side(weigher->comparison, i), set);
			while (site_iter__next(&set->sites, &site)) {
				struct site_names names =
					stack__site_names(profile, site.stack, weigher->metric);
				struct change change = site_weigher__weigh(weigher, &site);
				size_t place =
					interner__add(&places, &names, sizeof(names), SIZE_MAX);

				if (place >= changes->count)
					vec_push(changes,
						 (struct site_change){ names, .place = place });
				change__add(&changes->items[place].change, &change);
			}
		}
		vec_free(&sets);
	}
	interner__clear(&places);
}

static double size_of(const struct change *change)
{
	return fabs(change->values[NEW] - change->values[OLD]);
}

static int by_size(const void *left, const void *right)
{
	const struct site_change *a = left, *b = right;

	return COMPARE(b->is_real, a->is_real) ?: COMPARE(size_of(&b->change), size_of(&a->change)) ?: COMPARE(a->place, b->place);
}

static void print_sites(struct table *table, const struct site_weigher *weigher,
			site_changes *changes, size_t limit)
{
	size_t shown = MIN(changes->count, limit);
	struct page *page = &table->page;

	vec_for_each(site, changes)
		site->is_real = change__is_real(&site->change, &table->noise);
	vec_sort(changes, by_size);
	if (shown)
		page__print(page, STYLE_STRONG, "\nSites, by how much their %s%s changed%s:\n",
			    weigher->shared[OLD] ? "share of " : "",
			    metric__info(weigher->metric)->name,
			    weigher->shared[OLD] ? ", since the totals are too rough for rates"
						 : "");
	for (size_t i = 0; i < shown; i++) {
		const struct site_change *site = &changes->items[i];
		const char *name = profile__text(page->profile, site->names.names[0]);
		size_t room = SUMMARY_WIDTH - 2 * VALUE_WIDTH - CHANGE_WIDTH - 3;

		print_figures(table,
			      site_weigher__format(weigher, change__value(&site->change, OLD)).text,
			      site_weigher__format(weigher, change__value(&site->change, NEW)).text,
			      &site->change, site->is_real);
		page__print(page, STYLE_PLAIN, " ");
		page__left(page, STYLE_PLAIN, name, MIN(text_width(name), room));
		page__callers(page, site->names.names + 1, site->names.count - 1,
			      room - MIN(text_width(name), room));
		page__print(page, STYLE_PLAIN, "\n");
	}
	page__rest(page, changes->count, shown);
}

static void print_heading(struct table *table, const struct site_weigher *weigher)
{
	char name[256];

	for (int side = OLD; side < SIDES; side++)
		page__print(&table->page, STYLE_PLAIN, "%s: %s, %s, %s\n",
			    side == OLD ? "old" : "new",
			    text_clean(name, sizeof(name), table->comparison->names[side]),
			    format_duration(table->comparison->seconds[side] * 1e9).text,
			    format_plural(weigher->wholes[side].samples, "sample").text);
	page__print(&table->page, STYLE_FAINT, "\n%*s%*s%*s\n", LABEL_WIDTH + VALUE_WIDTH, "old",
		    VALUE_WIDTH, "new", CHANGE_WIDTH, "change");
}

static void print_caveats(struct table *table, enum metric metric)
{
	sentences caveats = { 0 };

	caveats__of_stacks(table->page.profile, metric, table->comparison, &caveats);
	if (table->has_noise)
		page__print(
			&table->page, STYLE_FAINT,
			"\n~ within sampling error, or what chance alone changes from run to run\n");
	if (caveats.count)
		page__print(&table->page, STYLE_PLAIN, "\nOf the two together:\n");
	page__sentences(&table->page, "  ", &caveats);
	sentences__clear(&caveats);
}

int diff_table__write(const struct profile *profile, const struct report_options *options,
		      FILE *out)
{
	struct table table = { .page = { .profile = profile, .out = out, .color = options->color },
			       .comparison = options->comparison };
	struct site_weigher weigher;
	site_changes changes = { 0 };
	kind_list kinds = { 0 };
	size_t kinds_shown;

	site_weigher__init(&weigher, table.comparison, profile, options->metric);
	site_weigher__allow_shares(&weigher, profile);
	find_changes(profile, &weigher, &changes);
	find_kinds(profile, &kinds);
	kinds_shown = MIN(kinds.count, MAX(options->top, (size_t)SITES_SHOWN));
	table.noise = site_weigher__noise(&weigher, changes.count + kinds_shown * ROWS_PER_KIND);
	print_heading(&table, &weigher);
	if (kinds.count)
		print_total(&table, METRIC_PAUSE_TIME);
	for (size_t i = 0; i < kinds_shown; i++)
		print_kind(&table, kinds.items[i]);
	page__rest(&table.page, kinds.count, kinds_shown);
	print_total(&table, options->metric && options->metric != METRIC_PAUSE_TIME
				    ? options->metric
				    : METRIC_ALLOC_BYTES);
	print_sites(&table, &weigher, &changes, options->top ?: SITES_SHOWN);
	print_caveats(&table, options->metric);
	vec_free(&changes);
	vec_free(&kinds);
	return 0;
}
