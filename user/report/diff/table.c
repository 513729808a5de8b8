/* What changed, as a table: pauses by kind, then the sites that changed most. */
#include <math.h>

#include "report/caveats.h"
#include "report/diff/comparison.h"
#include "report/summary.h"
#include "util/text.h"

#define LABEL_WIDTH 30
#define VALUE_WIDTH 14
#define CHANGE_WIDTH 10
#define SITES_SHOWN 15

struct site_change {
	struct site_names names;
	struct change change;
	size_t place;
};

typedef VEC(struct site_change) site_changes;

static void print_figures(struct page *page, const char *old, const char *new,
			  const struct change *change, bool is_tested)
{
	bool is_noise = is_tested && !change__is_significant(change) &&
			change->values[OLD] != change->values[NEW];
	bool is_worse = is_tested && !is_noise && change->values[NEW] > change->values[OLD];

	page__right(page, STYLE_PLAIN, old, VALUE_WIDTH);
	page__right(page, STYLE_PLAIN, new, VALUE_WIDTH);
	page__right(page,
		    is_worse		     ? STYLE_WARNING
		    : is_noise || !is_tested ? STYLE_FAINT
					     : STYLE_STRONG,
		    change__format(change).text, CHANGE_WIDTH);
	page__print(page, STYLE_FAINT, "%s", is_noise ? " ~" : "  ");
	page->estimated |= is_noise;
}

static void print_change(struct page *page, const struct change *change, enum metric metric)
{
	print_figures(page, change__format_value(change->values[OLD], metric).text,
		      change__format_value(change->values[NEW], metric).text, change, true);
}

static void print_row(struct page *page, enum style style, const char *label,
		      const struct change *change, enum metric metric)
{
	page__left(page, style, label, LABEL_WIDTH);
	print_change(page, change, metric);
	page__print(page, STYLE_PLAIN, "\n");
}

static void print_detail(struct page *page, const char *label, double old, double new,
			 struct figure (*format)(double))
{
	page__left(page, STYLE_FAINT, label, LABEL_WIDTH);
	print_figures(page, isnan(old) ? "-" : format(old).text,
		      isnan(new) ? "-" : format(new).text,
		      &(struct change){ .values = { old, new } }, false);
	page__print(page, STYLE_PLAIN, "\n");
}

static struct figure format_rate(double per_second)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.*f/s", per_second < 100, per_second);
	return figure;
}

static void print_kind(struct page *page, const struct comparison *comparison,
		       const struct pause_profile *like)
{
	const struct profile *profile = page->profile;
	struct change change = comparison__paused(comparison, profile, like);
	struct histogram lengths[SIDES] = { 0 };
	char label[128];

	for (size_t i = 0; i < profile->processes.count; i++) {
		vec_for_each(kind, &profile->processes.items[i]->pauses) {
			if ((*kind)->runtime == like->runtime && (*kind)->kind == like->kind)
				histogram__merge(&lengths[comparison__side(comparison, i)],
						 &(*kind)->lengths);
		}
	}
	snprintf(label, sizeof(label), "  %.60s %.60s", profile__text(profile, like->runtime),
		 profile__text(profile, like->kind));
	print_row(page, STYLE_PLAIN, text_clean((char[128]){ 0 }, 128, label), &change,
		  METRIC_PAUSE_TIME);
	print_detail(page, "    count", (double)lengths[OLD].count / comparison->seconds[OLD],
		     (double)lengths[NEW].count / comparison->seconds[NEW], format_rate);
	print_detail(page, "    p99", histogram__quantile(&lengths[OLD], 0.99),
		     histogram__quantile(&lengths[NEW], 0.99), format_duration);
	print_detail(page, "    max", lengths[OLD].count ? (double)lengths[OLD].max : NAN,
		     lengths[NEW].count ? (double)lengths[NEW].max : NAN, format_duration);
	vec_free(&lengths[OLD].buckets);
	vec_free(&lengths[NEW].buckets);
}

static void print_pauses(struct page *page, const struct comparison *comparison)
{
	struct change all = comparison__paused(comparison, page->profile, NULL);
	struct interner seen = { .key_size = 2 * sizeof(uint32_t) };

	if (all.values[OLD] + all.values[NEW] <= 0)
		return;
	print_row(page, STYLE_STRONG, metric__info(METRIC_PAUSE_TIME)->title, &all,
		  METRIC_PAUSE_TIME);
	vec_for_each(process, &page->profile->processes) {
		vec_for_each(kind, &(*process)->pauses) {
			uint32_t key[] = { (*kind)->runtime, (*kind)->kind }, before = seen.count;

			if ((*kind)->is_gc &&
			    interner__add(&seen, key, sizeof(key), SITES_SHOWN) == before)
				print_kind(page, comparison, *kind);
		}
	}
	interner__clear(&seen);
}

static void find_changes(const struct profile *profile, const struct report_options *options,
			 site_changes *changes)
{
	const struct metric_info *info = metric__info(options->metric);
	struct interner places = { .key_size = sizeof(struct site_names) };

	for (size_t i = 0; i < profile->processes.count; i++) {
		enum side side = comparison__side(options->comparison, i);
		double scale = comparison__scale(options->comparison, side, options->metric);
		source_list sources = { 0 };
		struct site site;

		info->find_sources(profile->processes.items[i], info->unit, &sources);
		vec_for_each(source, &sources) {
			while (site_iter__next(&source->sites, &site)) {
				struct site_names names =
					summary__site_names(profile, site.stack, !source->runtime);
				size_t place =
					interner__add(&places, &names, sizeof(names), SIZE_MAX);

				if (place >= changes->count)
					vec_push(changes,
						 (struct site_change){ names, .place = place });
				change__add_site(&changes->items[place].change, side, source, &site,
						 info->unit, scale);
			}
		}
		vec_free(&sources);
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

	return COMPARE(change__is_significant(&b->change), change__is_significant(&a->change))
		       ?: COMPARE(size_of(&b->change), size_of(&a->change)) ?: COMPARE(a->place, b->place);
}

static void print_sites(struct page *page, const struct report_options *options)
{
	site_changes changes = { 0 };
	size_t shown;

	find_changes(page->profile, options, &changes);
	vec_sort(&changes, by_size);
	shown = MIN(changes.count, options->top ?: SITES_SHOWN);
	if (shown)
		page__print(page, STYLE_STRONG, "\nSites, by how much their %s changed:\n",
			    metric__info(options->metric)->name);
	for (const struct site_change *site = changes.items; shown && site < changes.items + shown;
	     site++) {
		const char *name = profile__text(page->profile, site->names.names[0]);
		size_t room = SUMMARY_WIDTH - 2 * VALUE_WIDTH - CHANGE_WIDTH - 3;

		print_change(page, &site->change, options->metric);
		page__print(page, STYLE_PLAIN, " ");
		page__left(page, STYLE_PLAIN, name, MIN(text_width(name), room));
		page__callers(page, site->names.names + 1, site->names.count - 1,
			      room - MIN(text_width(name), room));
		page__print(page, STYLE_PLAIN, "\n");
	}
	page__rest(page, changes.count, shown);
	vec_free(&changes);
}

int diff_table__write(const struct profile *profile, const struct report_options *options,
		      FILE *out)
{
	struct page page = { .profile = profile, .out = out, .color = options->color };
	const struct comparison *comparison = options->comparison;
	enum metric metric = options->metric && options->metric != METRIC_PAUSE_TIME
				     ? options->metric
				     : METRIC_ALLOC_BYTES;
	struct change total = comparison__total(comparison, profile, metric);
	sentences losses = { 0 };
	char name[256];

	for (int side = OLD; side < SIDES; side++)
		page__print(&page, STYLE_PLAIN, "%s: %s, %s\n", side == OLD ? "old" : "new",
			    text_clean(name, sizeof(name), comparison->names[side]),
			    format_duration(comparison->seconds[side] * 1e9).text);
	page__print(&page, STYLE_FAINT, "\n%*s%*s%*s\n", LABEL_WIDTH + VALUE_WIDTH, "old",
		    VALUE_WIDTH, "new", CHANGE_WIDTH, "change");
	print_pauses(&page, comparison);
	print_row(&page, STYLE_STRONG, metric__info(metric)->title, &total, metric);
	print_sites(&page, options);
	if (page.estimated)
		page__print(&page, STYLE_FAINT, "\n~ within sampling error%s\n",
			    total.slack > 0 ? ", which is wide for figures estimated from bursts"
					    : "");
	caveats__losses(profile, &losses);
	vec_for_each(loss, &losses)
		page__print(&page, STYLE_WARNING, "In the two together, %s\n", loss->text);
	vec_free(&losses);
	return 0;
}
