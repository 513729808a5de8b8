#include "cli/status_line.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/clock.h"

#define EVERY_NS (500 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"
/* Without wrapping, a narrow terminal cuts the line short rather than scrolling. */
#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"

void status_line__init(struct status_line *line, bool is_wanted)
{
	const char *terminal = getenv("TERM");

	*line = (struct status_line){ .is_wanted = is_wanted && isatty(STDERR_FILENO) && terminal &&
						   strcmp(terminal, "dumb") != 0 };
}

bool status_line__is_due(struct status_line *line)
{
	struct pollfd room = { .fd = STDERR_FILENO, .events = POLLOUT };

	if (!line->is_wanted || (line->is_shown && now_ns() < line->due_ns))
		return false;
	line->due_ns = now_ns() + EVERY_NS;
	return tcgetpgrp(STDERR_FILENO) == getpgrp() && poll(&room, 1, 0) > 0;
}

void status_line__show(struct status_line *line, const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, CLEAR_LINE NO_WRAP "%s" WRAP, text);
	line->is_shown = true;
}

void status_line__hide(struct status_line *line)
{
	if (line->is_shown)
		fputs(CLEAR_LINE, stderr);
	line->is_shown = false;
}
