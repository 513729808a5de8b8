#include "stack/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "util/alloc.h"

#include <libiberty/demangle.h>

/* The demanglers recurse and keep their work on the stack, in proportion to the input. */
#define MAX_MANGLED_LENGTH 2048
#define BASE62 "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct output {
	char *text;
	size_t length;
	size_t size;
	jmp_buf full;
};

static bool append(struct output *output, const char *piece, size_t length)
{
	size_t fitting = MIN(length, output->size - 1 - output->length);

	memcpy(output->text + output->length, piece, fitting);
	output->length += fitting;
	output->text[output->length] = '\0';
	return fitting == length;
}

/* Back references let a short name expand for ever, and a callback has no other way to say stop. */
static void collect(const char *piece, size_t length, void *context)
{
	struct output *output = context;

	/* An empty name in Rust comes as NULL. */
	if (length && !append(output, piece, length))
		longjmp(output->full, 1);
}

static bool try_demangler(int (*demangler)(const char *, int, demangle_callbackref, void *),
			  const char *symbol, struct output *output)
{
	output->length = 0;
	if (setjmp(output->full))
		return true;
	return demangler(symbol, DMGL_NO_OPTS, collect, output) && output->length;
}

/* libiberty counts through the lifetimes of a Rust `for<...>`, even while it prints nothing. */
static bool has_huge_binder(const char *symbol)
{
	if (strncmp(symbol, "_R", 2))
		return false;
	for (const char *at = strchr(symbol, 'G'); at; at = strchr(at + 1, 'G')) {
		size_t digits = strspn(at + 1, BASE62);

		if ((at[-1] == 'F' || at[-1] == 'D') && digits > 2 && at[1 + digits] == '_')
			return true;
	}
	return false;
}

static size_t length_without_suffix(const char *symbol)
{
	static const char *const suffixes[] = { "cold",	    "part",	  "isra", "constprop",
						"lto_priv", "localalias", "llvm", "__uniq" };

	for (const char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
		size_t length = strcspn(dot + 1, ".");
		const char *rest = dot + 1 + length;
		/* All but .cold are numbered, which tells them from a method named `part`. */
		bool is_numbered = rest[0] && rest[1] >= '0' && rest[1] <= '9';

		for (size_t i = 0; i < (is_numbered ? ARRAY_SIZE(suffixes) : 1); i++) {
			if (dot > symbol && length == strlen(suffixes[i]) &&
			    !strncmp(dot + 1, suffixes[i], length))
				return (size_t)(dot - symbol);
		}
	}
	return strlen(symbol);
}

void demangle(const char *symbol, char *name, size_t size)
{
	struct output output = { .text = name, .size = size };
	size_t length = length_without_suffix(symbol);
	char mangled[MAX_MANGLED_LENGTH + 1];

	if (symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R') &&
	    length < sizeof(mangled)) {
		*(char *)mempcpy(mangled, symbol, length) = '\0';
		/* Rust first: its legacy names are valid C++ names too. */
		if ((!has_huge_binder(mangled) &&
		     try_demangler(rust_demangle_callback, mangled, &output)) ||
		    try_demangler(cplus_demangle_v3_callback, mangled, &output))
			return;
	}
	output.length = 0;
	append(&output, symbol, length);
}
