#include "report/text_page.h"

#include <stdarg.h>

#include "util/text.h"

#define ARROW " <- "
/* A name that is cut shorter than this tells nothing. */
#define NAME_WIDTH_MIN 16
#define NAME_WIDTH_MAX 48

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

void page__range(struct page *page, struct figure range, size_t width)
{
	if (width)
		page__right(page, STYLE_FAINT, range.text, width);
	page->has_ranges |= *range.text != '\0';
}

void page__sentences(struct page *page, const char *indent, const sentences *list)
{
	vec_for_each(sentence, list) {
		page__print(page, sentence->is_warning ? STYLE_WARNING : STYLE_PLAIN, "%s%s",
			    indent, sentence->text);
		page__print(page, STYLE_PLAIN, "\n");
	}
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
