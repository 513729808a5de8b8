#include "stack/code_places.h"

#include "stack/demangle.h"
#include "util/alloc.h"

/* A file's DWARF, in its parser. */
struct sources {
	struct source_map *map; /* or NULL */
	int error;
};

void code_places__put(const struct code_places *found, struct message *answer)
{
	char name[MAX_MESSAGE_TEXT + 1];

	message__put_number(answer, found->function_start);
	message__put_number(answer, (uint64_t)found->dwarf_error);
	message__put_number(answer, (uint64_t)found->split_error);
	message__put_number(answer, found->count);
	for (const struct source_place *at = found->places; at < found->places + found->count;
	     at++) {
		bool has_name = at->function && at->function[0];

		if (has_name)
			demangle(at->function, name, sizeof(name));
		message__put_text(answer, at->function);
		message__put_text(answer, has_name ? name : NULL);
		message__put_text(answer, at->file);
		message__put_number(answer, at->line);
	}
}

void code_places__take(struct code_places *found, struct message answer)
{
	uint64_t count;

	*found = (struct code_places){ .function_start = message__take_number(&answer) };
	found->dwarf_error = message__take_error(&answer);
	found->split_error = message__take_error(&answer);
	count = message__take_number(&answer);
	found->count = MAX(MIN(count, MAX_INLINE_DEPTH), 1);
	for (size_t i = 0; i < found->count; i++) {
		found->places[i].function = message__take_text(&answer);
		found->demangled[i] = message__take_text(&answer);
		found->places[i].file = message__take_text(&answer);
		found->places[i].line = (unsigned int)message__take_number(&answer);
		if (!found->places[i].function)
			found->demangled[i] = NULL;
	}
	found->answer = answer;
}

void code_places__clear(struct code_places *found)
{
	message__clear(&found->answer);
}

/* The symbol is the name that callers know; DWARF has __libc_malloc for malloc. */
static void put_with_symbol(struct code_places *found, struct elf_file *file, uint64_t address,
			    struct message *answer)
{
	char symbol[MAX_MESSAGE_TEXT + 1];
	struct source_place *outermost;
	struct address_range range;

	found->count = MAX(found->count, 1);
	outermost = &found->places[found->count - 1];
	if (elf_file__function_name(file, address, symbol, sizeof(symbol)))
		outermost->function = symbol;
	else if (elf_file__function_range(file, address, &range))
		found->function_start = range.start;
	code_places__put(found, answer);
	outermost->function = NULL;
}

static void find_by_symbols(void *file, struct message *request, struct message *answer)
{
	put_with_symbol(&(struct code_places){ 0 }, file, message__take_number(request), answer);
}

static void sources__free(void *data)
{
	source_map__free(((struct sources *)data)->map);
	free(data);
}

static void find_by_dwarf(void *file, struct message *request, struct message *answer)
{
	struct sources *sources = elf_file__annex(file, ELF_ANNEX_SOURCES);
	uint64_t address = message__take_number(request);
	struct code_places found = { 0 };
	int result;

	if (!sources) {
		sources = xcalloc(1, sizeof(*sources));
		sources->error = source_map__open(file, &sources->map);
		elf_file__set_annex(file, ELF_ANNEX_SOURCES, sources, sources__free);
	}
	result = sources->error ?: source_map__find(sources->map, address, found.places);
	found.count = (size_t)MAX(result, 0);
	found.dwarf_error = MIN(result, 0);
	found.split_error = sources->map ? source_map__split_error(sources->map) : 0;
	put_with_symbol(&found, file, address, answer);
}

void code_places__find(struct code_places *found, struct elf_file *file, uint64_t address)
{
	struct message request = message__borrow(&address, sizeof(address)), answer = { 0 };
	int dwarf_error = 0, symbols_error = 0;

	if (elf_file__has_dwarf(file))
		dwarf_error =
			elf_file__ask(file, find_by_dwarf, &request, &answer, MAX_CODE_PLACES_SIZE);
	/* DWARF that kills the parser costs only the lines. */
	if (!answer.size)
		symbols_error = elf_file__ask(file, find_by_symbols, &request, &answer,
					      MAX_CODE_PLACES_SIZE);
	code_places__take(found, answer);
	found->dwarf_error = dwarf_error ?: found->dwarf_error;
	found->symbols_error = symbols_error ?: elf_file__symbols_error(file);
}
