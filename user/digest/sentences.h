/* Lines of plain text, which any format can show. */
#pragma once

#include <stdbool.h>

#include "util/error.h"
#include "util/vec.h"

struct sentence {
	char *text;
	bool is_warning;
};

typedef VEC(struct sentence) sentences;

PRINTF_LIKE(2, 3) void sentences__add(sentences *list, const char *format, ...);
PRINTF_LIKE(2, 3) void sentences__warn(sentences *list, const char *format, ...);
/* Goes on with the last one. */
PRINTF_LIKE(2, 3) void sentences__extend(sentences *list, const char *format, ...);
void sentences__clear(sentences *list);
