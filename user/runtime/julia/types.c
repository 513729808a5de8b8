#include "runtime/julia/types.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/julia/objects.h"
#include "runtime/runtime.h"

#define MAX_NAME 480
#define MAX_SYMBOL 128
#define MAX_DEPTH 8
#define MAX_NTUPLE 8192
#define MAX_NAMES 16384

#define PAGE 4096
#define SYMBOL_TEXT 24 /* jl_sym_t */
#define TYPENAME_FLAGS 104
#define TYPENAME_IS_MUTABLE 2

/* The start of jl_typename_t, and that of jl_module_t. */
struct scoped_name {
	uint64_t symbol;
	uint64_t module;
};

struct known_type {
	uint32_t hash; /* a type can be collected, and another take its place */
	char name[];
};

struct printer {
	const struct process *process;
	size_t length;
	char text[MAX_NAME + sizeof(ELLIPSIS)];
};

static void print_value(struct printer *printer, uint64_t value, int depth);

static bool is_full(const struct printer *printer)
{
	return printer->length >= MAX_NAME;
}

PRINTF_LIKE(2, 3) static void print(struct printer *printer, const char *format, ...)
{
	char *end = printer->text + printer->length;
	va_list args;

	if (is_full(printer))
		return;
	va_start(args, format);
	printer->length += (size_t)vsnprintf(end, MAX_NAME - printer->length, format, args);
	va_end(args);
	if (is_full(printer)) {
		memcpy(end, ELLIPSIS, sizeof(ELLIPSIS));
		printer->length = MAX_NAME;
	}
}

/* 0 if it cannot be read. */
static uint64_t field(const struct process *process, uint64_t object, int64_t index)
{
	return word_at(process, object + (uint64_t)index * WORD);
}

static uint64_t small_tag_of(const struct process *process, uint64_t value)
{
	return field(process, value, -1) >> 4;
}

static bool read_symbol(const struct process *process, uint64_t symbol, char text[MAX_SYMBOL])
{
	uint64_t start = symbol + SYMBOL_TEXT;

	memset(text, 0, MAX_SYMBOL);
	if (small_tag_of(process, symbol) != TAG_SYMBOL ||
	    (!process__read(process, start, text, MAX_SYMBOL - 1) &&
	     !process__read(process, start, text, MIN(PAGE - start % PAGE, MAX_SYMBOL - 1))))
		return false;
	if (strlen(text) == MAX_SYMBOL - 1)
		memcpy(text + MAX_SYMBOL - sizeof(ELLIPSIS), ELLIPSIS, sizeof(ELLIPSIS));
	return true;
}

static void print_symbol(struct printer *printer, const char *prefix, uint64_t symbol)
{
	char text[MAX_SYMBOL];

	print(printer, "%s%s", prefix,
	      read_symbol(printer->process, symbol, text) ? text : ELLIPSIS);
}

/* The path to a type's name. The modules that every program sees go without saying. */
static void print_module(struct printer *printer, uint64_t module, int depth)
{
	struct scoped_name own;
	char name[MAX_SYMBOL];

	if (depth > MAX_DEPTH || !process__read(printer->process, module, &own, sizeof(own)) ||
	    !read_symbol(printer->process, own.symbol, name) || !strcmp(name, "Main") ||
	    (!depth && (!strcmp(name, "Core") || !strcmp(name, "Base"))))
		return;
	if (own.module != module)
		print_module(printer, own.module, depth + 1);
	print(printer, "%s.", name);
}

static void print_parameters(struct printer *printer, uint64_t svec, uint64_t first, uint64_t end,
			     int depth)
{
	for (uint64_t i = first; i < end && !is_full(printer); i++) {
		print(printer, "%s", i == first ? "{" : ", ");
		print_value(printer, field(printer->process, svec, (int64_t)i + 1), depth + 1);
	}
	if (first < end)
		print(printer, "}");
}

/* Memory{T}, Vector{T} and Matrix{T}. Returns which parameter is T, or -1 if it has no alias. */
static int print_alias(struct printer *printer, const char *name, uint64_t parameters)
{
	const struct process *process = printer->process;
	char kind[MAX_SYMBOL];
	uint64_t rank;

	if (!strcmp(name, "GenericMemory") &&
	    read_symbol(process, field(process, parameters, 1), kind) &&
	    !strcmp(kind, "not_atomic")) {
		print(printer, "Memory");
		return 1;
	}
	if (strcmp(name, "Array") != 0)
		return -1;
	rank = field(process, parameters, 2);
	rank = small_tag_of(process, rank) == TAG_INT64 ? field(process, rank, 0) : 0;
	if (rank != 1 && rank != 2)
		return -1;
	print(printer, "%s", rank == 1 ? "Vector" : "Matrix");
	return 0;
}

/* As Julia does for a tuple of more than three that are alike. False if it is not one. */
static bool print_ntuple(struct printer *printer, uint64_t parameters, int depth)
{
	uint64_t count = field(printer->process, parameters, 0);
	uint64_t *types;
	bool are_alike;

	if (count <= 3 || count > MAX_NTUPLE)
		return false;
	types = xmalloc(count * WORD);
	are_alike = process__read(printer->process, parameters + WORD, types, count * WORD) &&
		    !memcmp(types, types + 1, (count - 1) * WORD);
	if (are_alike) {
		print(printer, "NTuple{%" PRIu64 ", ", count);
		print_value(printer, types[0], depth + 1);
		print(printer, "}");
	}
	free(types);
	return are_alike;
}

static bool print_datatype(struct printer *printer, uint64_t address, int depth)
{
	const struct process *process = printer->process;
	size_t before = printer->length;
	struct scoped_name scoped;
	struct datatype type;
	char name[MAX_SYMBOL];
	int element;

	if (!process__read(process, address, &type, sizeof(type)) ||
	    !process__read(process, type.name, &scoped, sizeof(scoped)) ||
	    !read_symbol(process, scoped.symbol, name) ||
	    small_tag_of(process, type.parameters) != TAG_SVEC)
		return false;
	print_module(printer, scoped.module, 0);
	if (printer->length == before && !strcmp(name, "Tuple") &&
	    print_ntuple(printer, type.parameters, depth))
		return true;
	element = printer->length == before ? print_alias(printer, name, type.parameters) : -1;
	if (element >= 0) {
		print_parameters(printer, type.parameters, (uint64_t)element, (uint64_t)element + 1,
				 depth);
	} else {
		print(printer, "%s", name);
		print_parameters(printer, type.parameters, 0, field(process, type.parameters, 0),
				 depth);
	}
	return true;
}

/* A union of many is a chain of pairs. */
static void print_union(struct printer *printer, uint64_t value, int depth)
{
	print(printer, "Union{");
	while (!is_full(printer) && small_tag_of(printer->process, value) == TAG_UNION) {
		print_value(printer, field(printer->process, value, 0), depth + 1);
		print(printer, ", ");
		value = field(printer->process, value, 1);
	}
	print_value(printer, value, depth + 1);
	print(printer, "}");
}

/* As a NamedTuple has for its first parameter. False if the value is anything else. */
static bool print_symbol_tuple(struct printer *printer, uint64_t value, uint64_t type)
{
	const struct process *process = printer->process;
	uint64_t parameters = field(process, type, offsetof(struct datatype, parameters) / WORD);
	uint64_t count = field(process, parameters, 0);
	char name[MAX_SYMBOL];

	if (!read_symbol(process, field(process, field(process, type, 0), 0), name) ||
	    strcmp(name, "Tuple") != 0 || !count ||
	    small_tag_of(process, field(process, value, 0)) != TAG_SYMBOL)
		return false;
	for (uint64_t i = 0; i < count && !is_full(printer); i++)
		print_symbol(printer, i ? ", :" : "(:", field(process, value, (int64_t)i));
	print(printer, "%s", count == 1 ? ",)" : ")");
	return true;
}

static void print_value(struct printer *printer, uint64_t value, int depth)
{
	const struct process *process = printer->process;
	uint64_t tag = depth > MAX_DEPTH || is_full(printer) ? 0 : small_tag_of(process, value);

	switch (tag) {
	case TAG_BOTTOM:
		print(printer, "Union{}");
		break;
	case TAG_DATATYPE:
		if (!print_datatype(printer, value, depth))
			print(printer, ELLIPSIS);
		break;
	case TAG_UNIONALL:
		print_value(printer, field(process, value, 1), depth + 1);
		break;
	case TAG_UNION:
		print_union(printer, value, depth);
		break;
	case TAG_VARARG:
		print(printer, "Vararg{");
		print_value(printer, field(process, value, 0), depth + 1);
		print(printer, "}");
		break;
	case TAG_TYPEVAR:
		print_symbol(printer, "", field(process, value, 0));
		break;
	case TAG_SYMBOL:
		print_symbol(printer, ":", value);
		break;
	case TAG_BOOL:
		print(printer, "%s", field(process, value, 0) & 1 ? "true" : "false");
		break;
	case TAG_INT64:
		print(printer, "%" PRId64, (int64_t)field(process, value, 0));
		break;
	default:
		if (tag < TAG_LIMIT || !print_symbol_tuple(printer, value, tag << 4))
			print(printer, ELLIPSIS);
	}
}

const char *julia_types__name(struct julia_types *types, uint64_t tag)
{
	struct known_type *known = hashmap__pointer(&types->names, tag);
	struct printer printer = { .process = types->process };
	uint64_t address = tag;
	struct datatype type;
	size_t size;

	if (tag >> 4 < TAG_LIMIT)
		address = field(types->process, types->small_typeof, (int64_t)(tag / WORD));
	/* Samples may still come in once the process has ended. */
	if (!process__read(types->process, address, &type, sizeof(type)))
		return known ? known->name : NULL;
	if (known && known->hash == type.hash)
		return known->name;
	if (small_tag_of(types->process, address) != TAG_DATATYPE ||
	    !print_datatype(&printer, address, 0))
		return NULL;
	if (types->names.count == MAX_NAMES)
		julia_types__clear(types);
	free(hashmap__pointer(&types->names, tag));
	size = strlen(printer.text) + 1;
	hashmap__insert(&types->names, tag)->pointer = known = xmalloc(sizeof(*known) + size);
	known->hash = type.hash;
	return memcpy(known->name, printer.text, size);
}

static const char *kind_of(const struct process *process, const struct datatype *type,
			   const char *module, const char *name)
{
	static const char *const core_kinds[][2] = {
		{ "Array", "array" }, { "GenericMemory", "array" }, { "String", "string" },
		{ "Tuple", "tuple" }, { "NamedTuple", "tuple" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(core_kinds); i++) {
		if (!strcmp(module, "Core") && !strcmp(name, core_kinds[i][0]))
			return core_kinds[i][1];
	}
	if (*name == '#')
		return "closure";
	if (type->flags & DATATYPE_IS_PRIMITIVE)
		return "primitive";
	if (field(process, type->name, TYPENAME_FLAGS / WORD) & TYPENAME_IS_MUTABLE)
		return "mutable struct";
	return "struct";
}

const char *julia_types__classify(const struct julia_types *types, const struct datatype *type,
				  char *module, size_t size)
{
	const struct process *process = types->process;
	struct printer path = { .process = process };
	char name[MAX_SYMBOL], innermost[MAX_SYMBOL];
	struct scoped_name scoped;

	if (!process__read(process, type->name, &scoped, sizeof(scoped)) ||
	    !read_symbol(process, scoped.symbol, name) ||
	    !read_symbol(process, field(process, scoped.module, 0), innermost))
		return NULL;
	print_module(&path, scoped.module, 0);
	if (path.length && path.length < size)
		snprintf(module, size, "%.*s", (int)path.length - 1, path.text);
	else
		snprintf(module, size, "%s", innermost);
	return kind_of(process, type, module, name);
}

void julia_types__clear(struct julia_types *types)
{
	hashmap_for_each(entry, &types->names)
		free(entry->pointer);
	hashmap__clear(&types->names);
}
