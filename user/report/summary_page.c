/* Text in columns and colours, for the summary. */
#include <stdarg.h>

#include "report/summary.h"
#include "util/text.h"

#define ARROW " <- "
/* A name that is cut shorter than this tells nothing. */
#define NAME_WIDTH_MIN 16
#define NAME_WIDTH_MAX 48
#define COLUMN_WIDTH 11

void page__print(struct page *page, enum style style, const char *format, ...)
{
	static const char *const codes[] = {
		[STYLE_STRONG] = "1",
		[STYLE_FAINT] = "2",
		[STYLE_BAR] = "36",
		[STYLE_WARNING] = "33",
	};
	bool styled = page->color && style != STYLE_PLAIN;
	va_list args;

	if (styled)
		fprintf(page->out, "\033[%sm", codes[style]);
	va_start(args, format);
	vfprintf(page->out, format, args);
	va_end(args);
	if (styled)
		fputs("\033[0m", page->out);
}

void page__left(struct page *page, enum style style, const char *text, size_t width)
{
	size_t length = text_width(text);

	if (length <= width)
		page__print(page, style, "%s%*s", text, (int)(width - length), "");
	else
		page__print(page, style, "%.*s…", (int)text_prefix(text, width - 1), text);
}

void page__clipped(struct page *page, enum style style, const char *text, size_t width)
{
	page__left(page, style, text, MIN(width, text_width(text)));
}

void page__right(struct page *page, enum style style, const char *text, size_t width)
{
	page__print(page, style, "%*s%s", (int)(width - MIN(width, text_width(text))), "", text);
}

void page__columns(struct page *page, enum style style, const char *name, const char *first,
		   const char *second, const char *third)
{
	const char *figures[] = { first, second, third };

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		page__print(page, STYLE_PLAIN, " ");
		page__right(page, style, figures[i], COLUMN_WIDTH - 1);
	}
	page__print(page, STYLE_PLAIN, "  ");
	page__clipped(page, style, name, SUMMARY_WIDTH - ARRAY_SIZE(figures) * COLUMN_WIDTH - 2);
	page__print(page, STYLE_PLAIN, "\n");
}

size_t share_range_width(struct range share)
{
	return share_is_unsure(share)
		       ? 2 + text_width(format_percent_range(share.low, share.high).text)
		       : 0;
}

void page__range(struct page *page, struct range share, size_t width)
{
	bool is_shown = share_is_unsure(share);

	if (width)
		page__right(page, STYLE_FAINT,
			    is_shown ? format_percent_range(share.low, share.high).text : "",
			    width);
	page->has_ranges |= is_shown;
}

void page__caveats(struct page *page, const char *indent, sentences *caveats)
{
	vec_for_each(caveat, caveats) {
		bool is_new = true;

		/* A section repeats one, since it is about its own heap. */
		vec_for_each(said, &page->said)
			is_new &= *indent || strcmp(said->text, caveat->text) != 0;
		if (!is_new)
			continue;
		page__print(page, STYLE_WARNING, "%s%s", indent, caveat->text);
		page__print(page, STYLE_PLAIN, "\n");
		vec_push(&page->said, *caveat);
	}
	vec_free(caveats);
}

void page__rest(struct page *page, size_t rows, size_t limit)
{
	if (rows > limit)
		page__print(page, STYLE_FAINT, "  and %s more; --top shows them\n",
			    format_count(rows - limit).text);
}

size_t page__callers(struct page *page, const uint32_t *names, size_t count, size_t room)
{
	size_t shown = 0;

	for (; shown < count && room > strlen(ARROW); shown++) {
		const char *name = profile__text(page->profile, names[shown]);
		size_t width = MIN(text_width(name), NAME_WIDTH_MAX);

		room -= strlen(ARROW);
		if (width > room && room < NAME_WIDTH_MIN)
			break;
		width = MIN(width, room);
		page__print(page, STYLE_FAINT, ARROW);
		page__left(page, STYLE_PLAIN, name, width);
		room -= width;
	}
	return shown;
}

uint32_t summary__caller(const struct profile *profile, uint32_t stack)
{
	while (stack && profile__leaf(profile, stack)->inlined)
		stack = profile__stack_at(profile, stack)->parent;
	return profile__stack_at(profile, stack)->parent;
}
