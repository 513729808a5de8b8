/* One line on standard error that is rewritten in place. Only a terminal gets it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/error.h"

struct status_line {
	bool is_wanted;
	bool is_shown;
	uint64_t due_ns;
};

void status_line__init(struct status_line *line, bool is_wanted);
/* Whether it is time to show it, and that would neither block nor write from the background. */
bool status_line__is_due(struct status_line *line);
PRINTF_LIKE(2, 3) void status_line__show(struct status_line *line, const char *format, ...);
/* Before anything else is printed. */
void status_line__hide(struct status_line *line);
