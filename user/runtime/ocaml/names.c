#include "runtime/ocaml/names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "runtime/ocaml/frame_table.h"
#include "runtime/ocaml/release.h"
#include "stack/stack.h"

struct ocaml_names {
	struct frame_table table; /* its file is NULL if there are no tables to read */
	uint64_t bias;
};

void *ocaml_open_names(const struct language_target *target)
{
	const struct ocaml_facts *facts = target->facts;
	struct ocaml_names *names = xcalloc(1, sizeof(*names));

	names->table.file = facts->is_known && facts->is_native ? target->file : NULL;
	names->table.has_packed_places = facts->has_packed_places;
	names->bias = target->bias;
	return names;
}

void ocaml_close_names(void *context)
{
	struct ocaml_names *names = context;

	frame_table__clear(&names->table);
	free(names);
}

/* Stdlib__Map is the file behind the alias Stdlib.Map. */
static void spell_module(char *name)
{
	for (char *at = name; *at && *at != '.'; at++) {
		if (at[0] == '_' && at[1] == '_' && isupper((unsigned char)at[2])) {
			*at = '.';
			memmove(at + 1, at + 2, strlen(at + 2) + 1);
		}
	}
}

bool ocaml_spell_symbol(const char *symbol, char name[MAX_OCAML_NAME])
{
	char *mark;

	if (!symbol || strncmp(symbol, "caml", 4) != 0 || !isupper((unsigned char)symbol[4]))
		return false;
	snprintf(name, MAX_OCAML_NAME, "%s", symbol + 4);
	spell_module(name);
	mark = strstr(name, "__");
	if (mark && !strchr(symbol, '.')) {
		*mark = '.';
		memmove(mark + 1, mark + 2, strlen(mark + 2) + 1);
	}
	/* Anonymous functions keep their numbers, which are all that tells them apart. */
	mark = strrchr(name, '_');
	if (mark && mark[1] && !mark[1 + strspn(mark + 1, "0123456789")] && !strstr(name, ".fun_"))
		*mark = '\0';
	return true;
}

static struct named_frame frame_at(struct source_place *places, size_t index, size_t count)
{
	struct source_place *place = &places[index];

	spell_module(place->name);
	return (struct named_frame){ place->name, place->file, place->line, index + 1 < count };
}

void ocaml_name_code(void *context, struct elf_file *file, uint64_t address,
		     const struct named_frame *usual, struct frame_sink *sink)
{
	struct frame_table *table = &((struct ocaml_names *)context)->table;
	struct source_place places[MAX_OCAML_INLINED];
	struct frame_descriptor descriptor;
	struct named_frame frame = *usual;
	char name[MAX_OCAML_NAME];
	size_t count = 0;

	if (!ocaml_spell_symbol(usual->name, name))
		return;
	if (file == table->file && frame_table__find(table, address + 1, &descriptor))
		count = frame_table__places(table, &descriptor, 0, places);
	for (size_t i = 0; i < count; i++) {
		frame = frame_at(places, i, count);
		sink->add(sink, &frame);
	}
	if (!count) {
		frame.name = name;
		sink->add(sink, &frame);
	}
}

/* The return address whose descriptor the runtime was handed; 0 if it is not known. */
static uint64_t find_caller(struct ocaml_names *names, const struct ocaml_details *details,
			    struct frame_descriptor *descriptor)
{
	for (size_t i = 0; i < ARRAY_SIZE(details->callers); i++) {
		if (frame_table__find(&names->table, details->callers[i] - names->bias,
				      descriptor) &&
		    descriptor->lengths == details->lengths - names->bias)
			return details->callers[i];
	}
	return 0;
}

/* Blocks that are allocated together share an address, but may come from different functions. */
bool ocaml_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder)
{
	struct ocaml_names *names = context;
	struct source_place places[MAX_OCAML_INLINED];
	const struct ocaml_details *details = snapshot->details;
	struct frame_descriptor descriptor;
	uint64_t caller = 0;
	size_t count = 0;

	if (names->table.file && snapshot->probe_id == OCAML_REFILL && snapshot->is_own_block &&
	    details->block)
		caller = find_caller(names, details, &descriptor);
	if (caller)
		count = frame_table__places(&names->table, &descriptor, details->block, places);
	for (size_t i = 0; i < count; i++) {
		struct named_frame frame = frame_at(places, i, count);

		stack_builder__add(builder, &frame);
	}
	return stack_builder__unwind_past(builder, count ? caller : 0);
}

bool ocaml_is_internal(const char *name)
{
	return STARTS_WITH_ANY(name, "caml_alloc_small_dispatch", "caml_garbage_collection",
			       "caml_call_gc", "caml_system__code_begin", "caml_alloc_shr",
			       "alloc_shr", "intern_cleanup");
}

/* Blocks have no type at run time. Sizes include the header. */
void ocaml_name_type(void *context, const struct snapshot *snapshot, char *name, size_t size)
{
	(void)context;
	if (snapshot->probe_id == OCAML_UNMARSHAL_END) {
		snprintf(name, size, "major, unmarshalled");
		return;
	}
	name_size_class(snapshot->probe_id == OCAML_DIRECT ? "major" : "minor",
			snapshot->block_size, name, size);
}
