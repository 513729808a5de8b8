#include "runtime/julia/names.h"

#include <stdio.h>
#include <string.h>

#include "util/alloc.h"
#include "util/text.h"

#define WRAPPER_PREFIX "jfptr_"

/* How images spell what a linker would not take: common_names in src/aotcompile.cpp, 1.12. */
static const struct {
	const char *spelling;
	char character;
} escapes[] = {
	{ "NOT.", '!' },  { "DQT.", '"' }, { "YY.", '#' },  { "REM.", '%' }, { "AND.", '&' },
	{ "SQT.", '\'' }, { "LPR.", '(' }, { "RPR.", ')' }, { "MUL.", '*' }, { "SUM.", '+' },
	{ "SUB.", '-' },  { "DOT.", '.' }, { "DIV.", '/' }, { "COL.", ':' }, { "LT.", '<' },
	{ "EQ.", '=' },	  { "GT.", '>' },  { "QQ.", '?' },  { "AT.", '@' },  { "LBR.", '[' },
	{ "RDV.", '\\' }, { "RBR.", ']' }, { "POW.", '^' }, { "TIC.", '`' }, { "LCR.", '{' },
	{ "OR.", '|' },	  { "RCR.", '}' }, { "TLD.", '~' },
};

static void unescape(const char *text, const char *end, char *name, size_t size)
{
	size_t length = 0;

	while (text < end && length + 1 < size) {
		size_t i = 0;

		while (i < ARRAY_SIZE(escapes) && !text_starts_with(text, escapes[i].spelling))
			i++;
		if (i < ARRAY_SIZE(escapes)) {
			name[length++] = escapes[i].character;
			text += strlen(escapes[i].spelling);
		} else {
			name[length++] = *text++;
		}
	}
	name[length] = '\0';
}

/* Where the serial number starts: julia_NAME_123, with .1 or the like for each CPU's clone. */
static const char *find_serial(const char *text)
{
	for (const char *at = text + strlen(text);
	     (at = memrchr(text, '_', (size_t)(at - text)));) {
		size_t digits = strspn(at + 1, "0123456789");

		if (digits && (!at[1 + digits] || at[1 + digits] == '.'))
			return at;
	}
	return NULL;
}

bool julia_demangle(const char *symbol, char *name, size_t size)
{
	static const char *const prefixes[] = { "julia_", "japi1_", "japi3_", WRAPPER_PREFIX };
	size_t length = strlen(symbol);

	/* That is how DWARF has an inlined method. */
	if (length > 1 && symbol[length - 1] == ';') {
		snprintf(name, size, "%.*s", (int)length - 1, symbol);
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		const char *method, *serial;

		if (!text_starts_with(symbol, prefixes[i]))
			continue;
		method = symbol + strlen(prefixes[i]);
		serial = find_serial(method);
		if (!serial || serial == method)
			break;
		/* A wrapper unboxes the arguments of a dynamic call, and boxes its result. */
		unescape(text_starts_with(symbol, WRAPPER_PREFIX) ? symbol : method, serial, name,
			 size);
		return true;
	}
	return false;
}

bool julia_is_internal(const char *name)
{
	return text_starts_with(name, "jl_gc_") || text_starts_with(name, "ijl_gc_") ||
	       !strcmp(name, "jl_alloc_genericmemory_unchecked") ||
	       !strcmp(name, "ijl_alloc_string");
}
