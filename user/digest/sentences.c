#include "digest/sentences.h"

#include <stdarg.h>

void sentences__add(sentences *list, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vec_push(list, (struct sentence){ xvasprintf(format, args), false });
	va_end(args);
}

void sentences__warn(sentences *list, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vec_push(list, (struct sentence){ xvasprintf(format, args), true });
	va_end(args);
}

void sentences__extend(sentences *list, const char *format, ...)
{
	struct sentence *last = vec_last(list);
	va_list args;
	char *more;

	va_start(args, format);
	more = xvasprintf(format, args);
	va_end(args);
	last->text = reconcat(last->text, last->text, more, NULL);
	free(more);
}

void sentences__clear(sentences *list)
{
	vec_for_each(sentence, list)
		free(sentence->text);
	vec_free(list);
}
