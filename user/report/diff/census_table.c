/* What changed between two censuses, as a table: the types that grew, and those that shrank. */
#include <math.h>

#include "digest/caveats.h"
#include "digest/diff/comparison.h"
#include "profile/censuses.h"
#include "report/text_page.h"
#include "util/text.h"

#define TYPES_SHOWN 10
#define LABEL_WIDTH 14
#define VALUE_WIDTH 12
#define PERCENT_WIDTH 9
#define NAME_WIDTH (SUMMARY_WIDTH - 4 * VALUE_WIDTH - 2)

struct type_change {
	uint32_t name;
	double bytes[SIDES];
	double objects[SIDES];
	double rise; /* in the metric */
};

typedef VEC(struct type_change) type_changes;

static struct figure format_rise(const double values[SIDES], enum metric metric)
{
	double rise = values[NEW] - values[OLD];

	return format_figure("%s%s",
			     rise > 0	? "+"
			     : rise < 0 ? "-"
					: "",
			     change__format_value(fabs(rise), metric).text);
}

static void print_total(struct page *page, const char *label, struct change change,
			enum metric metric)
{
	page__left(page, STYLE_STRONG, label, LABEL_WIDTH);
	for (int side = OLD; side < SIDES; side++)
		page__right(page, STYLE_PLAIN,
			    change__format_value(change.values[side], metric).text,
			    VALUE_WIDTH + 2);
	page__right(page, change.values[NEW] > change.values[OLD] ? STYLE_WARNING : STYLE_STRONG,
		    format_rise(change.values, metric).text, VALUE_WIDTH + 2);
	if (fabs(change.values[NEW] - change.values[OLD]) > 0)
		page__right(page, STYLE_PLAIN, change__format(&change).text, PERCENT_WIDTH);
	page__print(page, STYLE_PLAIN, "\n");
}

static struct change heap_sizes(const struct comparison *comparison, const struct profile *profile)
{
	struct change change = { 0 };

	for (size_t i = 0; i < profile->processes.count; i++) {
		const struct census *census =
			process_profile__current_census(profile->processes.items[i]);

		if (census)
			change.values[comparison__side(comparison, i)] +=
				census->totals.heap_bytes == CENSUS_UNKNOWN
					? NAN
					: (double)census->totals.heap_bytes;
	}
	return change;
}

static int by_size(const void *left, const void *right)
{
	const struct type_change *a = left, *b = right;

	return COMPARE(fabs(b->rise), fabs(a->rise)) ?: COMPARE(a->name, b->name);
}

static void find_changes(const struct profile *profile, const struct report_options *options,
			 type_changes *changes)
{
	struct interner places = { .key_size = sizeof(uint32_t) };

	for (size_t i = 0; i < profile->processes.count; i++) {
		const struct census *census =
			process_profile__current_census(profile->processes.items[i]);
		enum side side = comparison__side(options->comparison, i);

		if (!census)
			continue;
		vec_for_each(type, &census->types) {
			size_t place =
				interner__add(&places, &type->name, sizeof(type->name), SIZE_MAX);

			if (place >= changes->count)
				vec_push(changes, (struct type_change){ .name = type->name });
			changes->items[place].bytes[side] += (double)type->bytes;
			changes->items[place].objects[side] += (double)type->objects;
		}
	}
	vec_for_each(change, changes) {
		double bytes = change->bytes[NEW] - change->bytes[OLD];
		double objects = change->objects[NEW] - change->objects[OLD];

		change->rise = options->metric == METRIC_LIVE_OBJECTS ? objects : bytes;
	}
	vec_sort(changes, by_size);
	interner__clear(&places);
}

static void print_type(struct page *page, const struct type_change *change, enum metric metric)
{
	const double *values = metric == METRIC_LIVE_OBJECTS ? change->objects : change->bytes;

	page__right(page, STYLE_STRONG, format_rise(change->bytes, METRIC_LIVE_BYTES).text,
		    VALUE_WIDTH);
	page__print(page, STYLE_PLAIN, " %*s", VALUE_WIDTH - 1,
		    format_rise(change->objects, METRIC_LIVE_OBJECTS).text);
	for (int side = OLD; side < SIDES; side++)
		page__print(page, STYLE_PLAIN, " %*s", VALUE_WIDTH - 1,
			    change__format_value(values[side], metric).text);
	page__print(page, STYLE_PLAIN, "  ");
	page__clipped(page, STYLE_PLAIN, profile__text(page->profile, change->name), NAME_WIDTH);
	page__print(page, STYLE_PLAIN, "\n");
}

static void print_types(struct page *page, const struct report_options *options,
			const type_changes *changes, bool grew)
{
	size_t count = 0, limit = options->top ?: TYPES_SHOWN;

	vec_for_each(change, changes) {
		if (grew ? change->rise <= 0 : change->rise >= 0)
			continue;
		if (!count) {
			page__print(page, STYLE_STRONG, "\nTypes that %s:\n",
				    grew ? "grew" : "shrank");
			page__print(page, STYLE_FAINT, "%*s%*s%*s%*s  type\n", VALUE_WIDTH, "bytes",
				    VALUE_WIDTH, "objects", VALUE_WIDTH, "old", VALUE_WIDTH, "new");
		}
		if (count++ < limit)
			print_type(page, change, options->metric);
	}
	if (!count)
		page__print(page, STYLE_PLAIN, "\nNo type %s.\n", grew ? "grew" : "shrank");
	page__rest(page, count, limit);
}

int census_table__write(const struct profile *profile, const struct report_options *options,
			FILE *out)
{
	struct page page = { .profile = profile, .out = out, .color = options->color };
	const struct comparison *comparison = options->comparison;
	type_changes changes = { 0 };
	sentences caveats = { 0 };
	char name[256];

	for (int side = OLD; side < SIDES; side++)
		page__print(&page, STYLE_PLAIN, "%s: %s\n", side == OLD ? "old" : "new",
			    text_clean(name, sizeof(name), comparison->names[side]));
	page__print(&page, STYLE_FAINT, "\n%*s%*s%*s\n", LABEL_WIDTH + VALUE_WIDTH + 2, "old",
		    VALUE_WIDTH + 2, "new", VALUE_WIDTH + 2, "change");
	for (enum metric metric = METRIC_LIVE_BYTES; metric <= METRIC_LIVE_OBJECTS; metric++)
		print_total(&page, metric__info(metric)->title,
			    comparison__total(comparison, profile, metric), metric);
	print_total(&page, "Heap", heap_sizes(comparison, profile), METRIC_LIVE_BYTES);
	find_changes(profile, options, &changes);
	print_types(&page, options, &changes, true);
	print_types(&page, options, &changes, false);
	caveats__of_stacks(profile, METRIC_LIVE_BYTES, comparison, &caveats);
	page__print(&page, STYLE_PLAIN, "%s", caveats.count ? "\n" : "");
	page__sentences(&page, "", &caveats);
	sentences__clear(&caveats);
	vec_free(&changes);
	return 0;
}
