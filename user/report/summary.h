/* What the files of the summary share: the page being written, and its sections. */
#pragma once

#include "digest/caveats.h"
#include "report/report.h"
#include "util/units.h"

#define SUMMARY_WIDTH 100

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_BAR,
	STYLE_WARNING,
};

struct page {
	const struct profile *profile;
	FILE *out;
	bool color;
	size_t top;	   /* how many sites to list, or 0 */
	bool brief;	   /* there are several programs, so each gets fewer lines */
	bool leaf_is_site; /* in the stacks at hand; mostly it is an allocator, and says nothing */
	bool has_ranges;   /* beside some shares */
	sentences said;	   /* the caveats that its sections gave */
};

PRINTF_LIKE(3, 4) void page__print(struct page *page, enum style style, const char *format, ...);
/* Exactly `width` characters: padded on the right, or cut with an ellipsis. */
void page__left(struct page *page, enum style style, const char *text, size_t width);
/* At most `width` characters. */
void page__clipped(struct page *page, enum style style, const char *text, size_t width);
/* At least `width` characters, padded on the left. */
void page__right(struct page *page, enum style style, const char *text, size_t width);
/* A line of three figures and a name, which is cut to fit. */
void page__columns(struct page *page, enum style style, const char *name, const char *first,
		   const char *second, const char *third);
/* The width of a share's range with the space before it; 0 if it is not worth showing. */
size_t share_range_width(struct range share);
/* That range, in a column of that width. */
void page__range(struct page *page, struct range share, size_t width);
/* Each on a line of its own, but for those that the page has already. Frees the list. */
void page__caveats(struct page *page, const char *indent, sentences *caveats);
/* Ends a table with the number of its rows that were past the limit, if any. */
void page__rest(struct page *page, size_t rows, size_t limit);
/* Prints " <- name" for each, for as long as they fit in `room`, and returns how many did. */
size_t page__callers(struct page *page, const uint32_t *names, size_t count, size_t room);

static inline struct figure format_share(uint64_t part, uint64_t whole)
{
	return format_percent(whole ? (double)part / (double)whole : 0);
}

#define SITE_NAMES 3

/* The first few names above the allocator, by which the summary knows a site. */
struct site_names {
	uint32_t names[SITE_NAMES];
	uint32_t count;
};

struct site_names summary__site_names(const struct profile *profile, uint32_t stack,
				      bool with_leaf);
/* The stack above its leaf function, and above whatever was inlined into that function. */
uint32_t summary__caller(const struct profile *profile, uint32_t stack);

/* Each prints nothing if there is nothing to say. `program` is all the processes of one name. */
void summary__pauses(struct page *page, const struct process_profile *program);
void summary__allocations(struct page *page, const struct process_profile *program, double wall_ns);
void summary__faults(struct page *page, const struct process_profile *program, double wall_ns);
/* The lines under a heap's heading: the range of its total, and what its figures do not cover. */
void summary__doubts(struct page *page, const struct process_profile *program,
		     const struct heap_profile *heap);
void summary__tuning(struct page *page, const struct process_profile *program);
/* Goes on a line about one pause. */
void summary__pause_details(struct page *page, const struct pause_record *pause);
void summary__types(struct page *page, struct site_iter iter);

void summary__leaks(struct page *page, const struct process_profile *program);
void summary__live(struct page *page, const struct process_profile *program);

void summary__census(struct page *page, const struct census *census);
void summary__census_pages(struct page *page, const struct census *census);

/* A line for each of the largest sites: its share, or with `per`, its bytes per that. */
void summary__sites(struct page *page, struct site_iter iter, size_t limit, const char *per);

bool heap_profile__saw_anything(const struct heap_profile *heap);
