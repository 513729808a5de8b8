#include "report/annotate.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/text_page.h"
#include "util/reopen.h"
#include "util/text.h"
#include "util/units.h"

#define MAX_SOURCE_SIZE (16 << 20)
#define CONTEXT_LINES 2
#define BAR_WIDTH 12
#define RANGE_WIDTH 11
#define SUGGESTIONS 3
#define SOURCE_WIDTH 110

/* One call in the function. */
struct place {
	struct frame frame;
	uint32_t callee; /* the name of one that it led to */
	struct site_sum sum;
};

struct annotation {
	VEC(struct place) places;
	struct site_sum sum;
	struct site_sum whole; /* of the profile */
	uint64_t misses;       /* in no known code */
	bool estimated;
};

static bool is_miss(const struct profile *profile, uint32_t stack)
{
	uint32_t caller = stack__caller(profile, stack);

	return !caller || *profile__text(profile, profile__leaf(profile, caller)->name) == '[';
}

/* In a recursion, the innermost call has the sample. */
static void add_site(const struct profile *profile, const char *function, const struct site *site,
		     bool of_objects, struct interner *places, struct annotation *annotation)
{
	uint32_t callee = STRING_NONE;

	site_sum__add_site(&annotation->whole, site, of_objects);
	annotation->misses += is_miss(profile, site->stack) ? site->weight.samples : 0;
	for (uint32_t stack = site->stack; stack;
	     stack = profile__stack_at(profile, stack)->parent) {
		const struct frame *frame = profile__leaf(profile, stack);
		uint32_t id = profile__stack_at(profile, stack)->frame;
		size_t index;

		if (strcmp(profile__text(profile, frame->name), function) != 0) {
			callee = frame->name;
			continue;
		}
		index = interner__add(places, &id, sizeof(id), SIZE_MAX);
		if (index >= annotation->places.count)
			vec_push(&annotation->places, (struct place){ *frame, .callee = callee });
		site_sum__add_site(&annotation->places.items[index].sum, site, of_objects);
		site_sum__add_site(&annotation->sum, site, of_objects);
		return;
	}
}

static int by_position(const void *left, const void *right)
{
	const struct frame *a = left, *b = right;

	return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line) ?: COMPARE(a->module, b->module) ?: COMPARE(a->address, b->address);
}

static void gather(const struct profile *profile, const struct report_options *options,
		   struct annotation *annotation)
{
	const struct metric_info *info = metric__info(options->metric);
	struct interner places = { .key_size = sizeof(uint32_t) };
	stack_set_list sets = { 0 };
	struct site site;

	vec_for_each(process, &profile->processes)
		metric__find_sets(options->metric, *process, &sets);
	vec_for_each(set, &sets) {
		annotation->estimated |= set->certainty != CERTAINTY_COUNTED;
		annotation->whole.bias = annotation->sum.bias =
			MAX(annotation->sum.bias, set->bias);
		while (site_iter__next(&set->sites, &site))
			add_site(profile, options->annotate, &site, info->unit == UNIT_OBJECTS,
				 &places, annotation);
	}
	vec_sort(&annotation->places, by_position);
	vec_free(&sets);
	interner__clear(&places);
}

int annotate__check(const struct profile *profile, const struct report_options *options,
		    struct error *error)
{
	struct annotation annotation = { 0 };
	uint32_t found[SUGGESTIONS];
	char names[256] = "";
	size_t count = 0;

	gather(profile, options, &annotation);
	vec_free(&annotation.places);
	if (site_sum__value(&annotation.sum) > 0)
		return 0;
	for (uint32_t id = 1; id < profile->frames.count && count < SUGGESTIONS; id++) {
		uint32_t name = profile__frame_at(profile, id)->name;
		const char *text = profile__text(profile, name);
		bool known = !strcmp(text, options->annotate);

		for (size_t i = 0; i < count; i++)
			known |= found[i] == name;
		if (known || !strcasestr(text, options->annotate))
			continue;
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%.70s",
			 count ? ", " : "", text);
		found[count++] = name;
	}
	error__set(error, -ENOENT, "no %s sample passes through a function named %s",
		   metric__info(options->metric)->name, options->annotate);
	return error__cure(error, -ENOENT, "give its whole name, as the summary shows it%s%s",
			   count ? "; perhaps " : "", names);
}

/* The target chose the path, so root shows only what anyone may read: not /etc/shadow. */
static FILE *open_plain_file(const char *path, bool *is_private)
{
	int handle = open(path, O_PATH | O_CLOEXEC), fd = -1;
	struct stat status;

	if (handle < 0)
		return NULL;
	if (!fstat(handle, &status) && S_ISREG(status.st_mode) && status.st_size &&
	    status.st_size <= MAX_SOURCE_SIZE) {
		if (geteuid() || status.st_mode & S_IROTH)
			fd = reopen_for_reading(handle);
		else
			*is_private = true;
	}
	close(handle);
	return fd < 0 ? NULL : fdopen(fd, "r");
}

/* As it was, and then ever shorter from the current directory, for a checkout elsewhere. */
static FILE *open_source(const char *path, bool *is_private)
{
	FILE *file = NULL;

	for (const char *rest = path; !file && rest && *rest; rest = strchr(rest + 1, '/'))
		file = open_plain_file(rest == path ? rest : rest + 1, is_private);
	return file;
}

struct source_text {
	FILE *file;    /* or NULL */
	uint32_t line; /* the last that was read */
	char *text;
	size_t size;
	int indent;
};

static const char *source_line(struct source_text *source, uint32_t line, char *clean, size_t size)
{
	char spaced[4 * SOURCE_WIDTH];
	size_t used = 0;

	for (; source->file && source->line < line; source->line++) {
		if (getline(&source->text, &source->size, source->file) < 0)
			return NULL;
	}
	if (!source->file || !line)
		return NULL;
	for (const char *at = source->text;
	     *at && *at != '\r' && *at != '\n' && used + 5 < sizeof(spaced); at++)
		used += (size_t)sprintf(spaced + used, "%.*s", *at == '\t' ? 4 : 1,
					*at == '\t' ? "    " : at);
	spaced[used] = '\0';
	return text_clean(clean, size, spaced);
}

static int range_width(const struct site_sum *function)
{
	return function->variance > 0 ? RANGE_WIDTH : 0;
}

static void print_share(struct page *page, const struct site_sum *part,
			const struct site_sum *function)
{
	struct range share = site_sum__likely_share(part, function);
	int filled = (int)ceil(share.value * BAR_WIDTH);

	page__right(page, STYLE_STRONG, format_percent(share.value).text, 7);
	page__range(page, share__format_range(share), (size_t)range_width(function));
	page__right(page, STYLE_PLAIN, format_count(part->samples).text, 9);
	page__print(page, STYLE_PLAIN, " ");
	for (int i = 0; i < BAR_WIDTH; i++)
		page__print(page, STYLE_BAR, "%s", i < filled ? "▇" : " ");
}

static void print_context(struct page *page, struct source_text *source, uint32_t from, uint32_t to)
{
	char clean[SOURCE_WIDTH];

	for (uint32_t line = MAX(from, source->line + 1);
	     line < to && source_line(source, line, clean, sizeof(clean)); line++)
		page__print(page, STYLE_FAINT, "%*s %6u  %s\n", source->indent, "", line, clean);
}

/* The places of one file, in the order of their lines. */
static void print_lines(struct page *page, const struct place *place, const struct place *end,
			const struct site_sum *whole)
{
	const char *path = profile__text(page->profile, place->frame.file);
	bool is_private = false;
	struct source_text source = { .file = open_source(path, &is_private),
				      .indent = 17 + range_width(whole) + BAR_WIDTH };
	char clean[SOURCE_WIDTH];

	page__print(page, STYLE_STRONG, "\n%s%s\n", path,
		    source.file	 ? ""
		    : is_private ? " (not shown: it is private; run this as its owner, not as root)"
				 : " (not found; run this in the source's directory)");
	while (place < end) {
		struct place same = { .frame = place->frame };
		uint32_t line = same.frame.line;

		for (; place < end && place->frame.line == line; place++)
			site_sum__add(&same.sum, &place->sum);
		print_context(page, &source, line - MIN(line, CONTEXT_LINES), line);
		print_share(page, &same.sum, whole);
		page__print(page, STYLE_PLAIN, " %6u  %s\n", line,
			    source_line(&source, line, clean, sizeof(clean)) ?: "");
		print_context(page, &source, line + 1,
			      MIN(line + 1 + CONTEXT_LINES,
				  place < end ? place->frame.line : UINT32_MAX));
	}
	free(source.text);
	if (source.file)
		fclose(source.file);
}

static void print_address(struct page *page, const struct place *place,
			  const struct site_sum *whole)
{
	const struct profile *profile = page->profile;
	const struct frame *frame = &place->frame;

	print_share(page, &place->sum, whole);
	if (frame->module)
		page__print(page, STYLE_PLAIN, "  %s+0x%" PRIx64,
			    lbasename(profile__text(
				    profile, profile__module_at(profile, frame->module)->path)),
			    frame->address);
	else
		page__print(page, STYLE_PLAIN, "  no address");
	if (frame->line)
		page__print(page, STYLE_FAINT, "  line %u", frame->line);
	if (place->callee)
		page__print(page, STYLE_FAINT, "  -> %s", profile__text(profile, place->callee));
	page__print(page, STYLE_PLAIN, "\n");
}

int annotate__write(const struct profile *profile, const struct report_options *options, FILE *out)
{
	struct page page = { .profile = profile, .out = out, .color = options->color };
	struct annotation annotation = { 0 };
	uint64_t without_line = 0;
	sentences caveats = { 0 };
	struct range share;
	char name[1024];

	gather(profile, options, &annotation);
	page__print(&page, STYLE_STRONG, "%s", text_clean(name, sizeof(name), options->annotate));
	share = site_sum__likely_share(&annotation.sum, &annotation.whole);
	page__print(&page, STYLE_PLAIN, ": %s", format_percent(share.value).text);
	page.has_ranges = *share__format_range(share).text;
	if (page.has_ranges)
		page__print(&page, STYLE_PLAIN, " (%s)", share__format_range(share).text);
	page__print(&page, STYLE_PLAIN, " of %s%s, in %s, with what it calls\n",
		    annotation.estimated ? "the estimated " : "",
		    metric__info(options->metric)->name,
		    format_plural(annotation.sum.samples, "sample").text);
	for (size_t from = 0, to; from < annotation.places.count; from = to) {
		const struct place *places = annotation.places.items;

		for (to = from; to < annotation.places.count &&
				places[to].frame.file == places[from].frame.file;
		     to++)
			without_line += places[to].frame.file ? 0 : places[to].sum.samples;
		if (places[from].frame.file)
			print_lines(&page, places + from, places + to, &annotation.sum);
	}
	page__print(&page, STYLE_STRONG, "\nBy address:\n");
	vec_for_each(place, &annotation.places)
		print_address(&page, place, &annotation.sum);
	page__print(&page, STYLE_PLAIN,
		    "\nMisses: %s samples of the profile fall in no known code.\n",
		    format_count(annotation.misses).text);
	if (without_line)
		page__print(
			&page, STYLE_WARNING,
			"%s samples have no line. Lines need debug information (-g) at the time of tracing.\n",
			format_count(without_line).text);
	if (page.has_ranges)
		page__print(&page, STYLE_PLAIN, RANGES_LEGEND "\n");
	caveats__of_stacks(profile, options->metric, NULL, &caveats);
	page__sentences(&page, "", &caveats);
	sentences__clear(&caveats);
	vec_free(&annotation.places);
	return 0;
}
