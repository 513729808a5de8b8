/* The encoding is that of GHC.Utils.Encoding. */
#include "runtime/ghc/names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "target/elf_file.h"
#include "util/alloc.h"
#include "util/text.h"

#define RUNTIME_PREFIX "stg_"
#define WORKER_PREFIX "zdw"
#define LOCAL_NAME "(local)"
#define MAX_TUPLE 64

static void append(char name[MAX_GHC_NAME], const char *text, size_t length)
{
	size_t used = strlen(name);

	*(char *)mempcpy(name + used, text, MIN(length, MAX_GHC_NAME - 1 - used)) = '\0';
}

static bool append_code_point(char name[MAX_GHC_NAME], unsigned long point)
{
	size_t length = 1U + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	char bytes[4];

	if (!point || point > 0x10ffff)
		return false;
	for (size_t i = length - 1; i > 0; i--, point >>= 6)
		bytes[i] = (char)(0x80 | (point & 0x3f));
	bytes[0] = (char)(length == 1 ? point : 0xff00U >> length | point);
	append(name, bytes, length);
	return true;
}

/* z3bbU is a code point, Z3T is (,,), and Z3H is (#,,#). Returns what follows, or NULL. */
static const char *decode_numbered(char name[MAX_GHC_NAME], const char *escape)
{
	char *end;
	unsigned long number = strtoul(escape + 1, &end, escape[0] == 'z' ? 16 : 10);

	if (escape[0] == 'z')
		return *end == 'U' && append_code_point(name, number) ? end + 1 : NULL;
	if ((*end != 'T' && *end != 'H') || number > MAX_TUPLE)
		return NULL;
	append(name, "(#", *end == 'H' ? 2 : 1);
	for (; number > 1; number--)
		append(name, ",", 1);
	append(name, *end == 'H' ? "#)" : ")", *end == 'H' ? 2 : 1);
	return end + 1;
}

static bool decode(char name[MAX_GHC_NAME], const char *at, const char *end)
{
	static const char *const letters[] = { "abcdeghilmnpqrstuvz", "LRMNCZ" };
	static const char *const meanings[] = { "&|^$=>#.<-!+'\\/*_%z", "()[]:Z" };

	while (at && at < end) {
		bool is_upper = *at == 'Z';
		const char *letter = at + 1 < end ? strchr(letters[is_upper], at[1]) : NULL;

		if (*at != 'z' && !is_upper) {
			append(name, at++, 1);
		} else if (letter) {
			append(name, meanings[is_upper] + (letter - letters[is_upper]), 1);
			at += 2;
		} else {
			at = isdigit((unsigned char)at[1]) ? decode_numbered(name, at) : NULL;
		}
	}
	return at == end;
}

/*
 * Symbols of the main package do not name it. A package's name may be capitalised, as a
 * module's.
 */
static const char *skip_package(const char *symbol)
{
	const char *mark = strchr(symbol, '_');
	bool is_package = !isupper((unsigned char)symbol[0]) ||
			  memmem(symbol, (size_t)(mark - symbol), "zm", 2);

	return is_package ? mark + 1 : symbol;
}

bool ghc_parse_symbol(const char *symbol, struct ghc_name *name)
{
	const char *module, *function, *end;

	name->text[0] = '\0';
	if (text_starts_with(symbol, RUNTIME_PREFIX) ||
	    !(text_ends_with(symbol, "_info") || text_ends_with(symbol, "_slow")))
		return false;
	end = strrchr(symbol, '_');
	module = skip_package(symbol);
	function = strchr(module, '_');
	if (!isupper((unsigned char)module[0]) || !function || function + 1 >= end ||
	    !decode(name->text, module, function++))
		return false;
	name->module_length = strlen(name->text);
	append(name->text, ".", 1);
	/* The worker of a function is its body. */
	if (text_starts_with(function, WORKER_PREFIX) && function + strlen(WORKER_PREFIX) < end)
		function += strlen(WORKER_PREFIX);
	return decode(name->text, function, end);
}

bool ghc_parse_primitive(const char *symbol, char name[MAX_GHC_NAME])
{
	name[0] = '\0';
	return text_starts_with(symbol, RUNTIME_PREFIX) && text_ends_with(symbol, "zh") &&
	       decode(name, symbol + strlen(RUNTIME_PREFIX), symbol + strlen(symbol));
}

bool ghc_is_runtime_code(struct elf_file *file, uint64_t address)
{
	char before[MAX_GHC_NAME], after[MAX_GHC_NAME];
	struct ghc_name name;

	if (!elf_file__functions_around(file, address, before, after, MAX_GHC_NAME))
		return false;
	return (text_starts_with(before, RUNTIME_PREFIX) && !ghc_parse_symbol(after, &name)) ||
	       (text_starts_with(after, RUNTIME_PREFIX) && !ghc_parse_symbol(before, &name));
}

/* Code that a module does not export has no symbol, but lies among that module's. */
bool ghc_name_by_neighbours(struct elf_file *file, uint64_t address, struct ghc_name *name)
{
	char before[MAX_GHC_NAME], after[MAX_GHC_NAME];
	struct ghc_name other;

	if (!elf_file__functions_around(file, address, before, after, MAX_GHC_NAME) ||
	    !ghc_parse_symbol(before, name) || !ghc_parse_symbol(after, &other) ||
	    name->module_length != other.module_length ||
	    strncmp(name->text, other.text, name->module_length) != 0)
		return false;
	name->text[name->module_length] = '\0';
	append(name->text, "." LOCAL_NAME, sizeof(LOCAL_NAME));
	return true;
}

static bool name_by_source(const char *path, struct ghc_name *name)
{
	if (!path || !(text_ends_with(path, ".hs") || text_ends_with(path, ".lhs") ||
		       text_ends_with(path, ".hsc")))
		return false;
	snprintf(name->text, sizeof(name->text), "(local in %s)", lbasename(path));
	return true;
}

/* Where the module's name ends: an operator may hold dots of its own. */
static size_t qualifier_length(const char *text)
{
	size_t length = 0;

	for (const char *at = text; isupper((unsigned char)*at) || *at & 0x80; at++) {
		while (isalnum((unsigned char)*at) || *at == '_' || *at == '\'' || *at & 0x80)
			at++;
		if (*at != '.' || !at[1])
			break;
		length = (size_t)(at - text);
	}
	return length;
}

void ghc_parse_constructor(const char *description, struct ghc_name *name)
{
	const char *colon = strchr(description, ':');

	snprintf(name->text, sizeof(name->text), "%s", colon ? colon + 1 : description);
	name->module_length = qualifier_length(name->text);
}

void ghc_name_code(void *context, struct elf_file *file, uint64_t address,
		   const struct named_frame *usual, struct frame_sink *sink)
{
	struct named_frame frame = *usual;
	struct ghc_name name;
	bool is_named;

	(void)context;
	if (usual->name &&
	    (ghc_parse_symbol(usual->name, &name) || ghc_parse_primitive(usual->name, name.text)))
		is_named = true;
	else if (!usual->name || text_ends_with(usual->name, "_info"))
		is_named = ghc_name_by_neighbours(file, address, &name) ||
			   name_by_source(usual->file, &name);
	else
		is_named = false;
	frame.name = name.text;
	if (is_named)
		sink->add(sink, &frame);
}

bool ghc_is_internal(const char *name)
{
	return !strcmp(name, "allocateMightFail") || !strcmp(name, "allocate") ||
	       !strcmp(name, "allocatePinned");
}
