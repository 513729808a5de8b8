#include "util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "util/text.h"

int error__set(struct error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->cause, sizeof(error->cause), format, args);
	va_end(args);
	error->cure[0] = '\0';
	return code;
}

int error__cure(struct error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->cure, sizeof(error->cure), format, args);
	va_end(args);
	return code;
}

int error__refuse(struct error *error, const char *option, const char *text, const char *cure)
{
	error__set(error, -EINVAL, "%s cannot be '%s'", option, text);
	return error__cure(error, -EINVAL, "%s", cure);
}

void error__print(const struct error *error)
{
	say("%s", error->cause);
	if (error->cure[0])
		say("%s", error->cure);
}

void say(const char *format, ...)
{
	char raw[1024];
	char line[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	fprintf(stderr, "gctrace: %s\n", text_clean(line, sizeof(line), raw));
}
