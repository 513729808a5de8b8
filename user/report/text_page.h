/* Text in columns and colours, for the reports that go to a terminal. */
#pragma once

#include "digest/caveats.h"
#include "digest/ranking.h"
#include "report/report.h"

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
	bool has_ranges; /* beside some shares */
};

PRINTF_LIKE(3, 4) void page__print(struct page *page, enum style style, const char *format, ...);
/* Exactly `width` characters: padded on the right, or cut with an ellipsis. */
void page__left(struct page *page, enum style style, const char *text, size_t width);
/* At most `width` characters. */
void page__clipped(struct page *page, enum style style, const char *text, size_t width);
/* At least `width` characters, padded on the left. */
void page__right(struct page *page, enum style style, const char *text, size_t width);
/* The range of a share, which may be empty, in a column of that width. */
void page__range(struct page *page, struct figure range, size_t width);
/* Each on a line of its own. */
void page__sentences(struct page *page, const char *indent, const sentences *list);
/* Ends a table with the number of its rows that were past the limit, if any. */
void page__rest(struct page *page, size_t rows, size_t limit);
/* Prints " <- name" for each, for as long as they fit in `room`, and returns how many did. */
size_t page__callers(struct page *page, const uint32_t *names, size_t count, size_t room);
