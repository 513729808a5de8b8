#include "doctor/lines.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/text.h"

#define LINE_SIZE 1024

static void print_line(const char *mark, const char *bytes)
{
	char text[LINE_SIZE];

	if (*bytes)
		printf("%-6s%s\n", mark, text_clean(text, sizeof(text), bytes));
}

PRINTF_LIKE(2, 0) static void print_formatted(const char *mark, const char *format, va_list args)
{
	char bytes[LINE_SIZE];

	vsnprintf(bytes, sizeof(bytes), format, args);
	print_line(mark, bytes);
}

void found_good(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_formatted("ok", format, args);
	va_end(args);
}

void found_lack(const char *cure, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_formatted("note", format, args);
	va_end(args);
	print_line("  ->", cure);
}

void found_obstacle(const struct error *error)
{
	print_line("FAIL", error->cause);
	print_line("  ->", error->cure);
}
