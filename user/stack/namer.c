#include "stack/namer.h"

#include <inttypes.h>

#include "stack/demangle.h"
#include "stack/notes.h"
#include "stack/stack.h"

#define MAX_SYMBOL_SIZE 4096
/* Longer than the profile keeps, so that it marks the cut. */
#define NAME_SIZE (PROFILE_TEXT_SIZE + 8)

struct namer {
	size_t references; /* its owner, and each file that it has seen */
	struct profile *profile;
	uint64_t file_count;
	struct dwarf_cost limit; /* on the memory of all files, and on the inflating of each */
	uint64_t dwarf_size;
};

struct named_file {
	struct namer *namer;
	uint64_t id;
	uint32_t module;
	bool was_tried;
	struct source_map *sources; /* or NULL */
};

struct namer *namer__new(struct profile *profile)
{
	struct namer *namer = xcalloc(1, sizeof(*namer));

	namer->references = 1;
	namer->profile = profile;
	return namer;
}

void namer__free(struct namer *namer)
{
	if (namer && !--namer->references)
		free(namer);
}

void namer__limit_dwarf(struct namer *namer, struct dwarf_cost limit)
{
	namer->limit = limit;
}

static void named_file__free(void *data)
{
	struct named_file *named = data;

	if (named->sources)
		named->namer->dwarf_size -= source_map__size(named->sources);
	source_map__free(named->sources);
	namer__free(named->namer);
	free(named);
}

static struct named_file *named_file_of(struct namer *namer, struct elf_file *file)
{
	struct named_file *named = elf_file__annex(file, ELF_ANNEX_NAMES);

	if (named && named->namer == namer)
		return named;
	named = xcalloc(1, sizeof(*named));
	named->namer = namer;
	namer->references++;
	named->id = ++namer->file_count;
	named->module =
		profile__module(namer->profile, elf_file__path(file), elf_file__build_id(file));
	elf_file__set_annex(file, ELF_ANNEX_NAMES, named, named_file__free);
	if (elf_file__lacks_symbols(file))
		note_about(namer->profile, file, "Names are missing in", "its symbol table",
			   -E2BIG);
	return named;
}

uint64_t namer__file_id(struct namer *namer, struct elf_file *file)
{
	return named_file_of(namer, file)->id;
}

static uint64_t dwarf_room(const struct namer *namer)
{
	return namer->limit.bytes - MIN(namer->dwarf_size, namer->limit.bytes);
}

static int open_sources(struct namer *namer, struct elf_file *file, struct named_file *named)
{
	struct dwarf_cost cost = source_map__cost(file);
	int err;

	if (!cost.bytes)
		return 0;
	if (cost.bytes > dwarf_room(namer) || cost.inflated > namer->limit.inflated)
		return -E2BIG;
	err = source_map__open(file, dwarf_room(namer), &named->sources);
	if (!err)
		namer->dwarf_size += source_map__size(named->sources);
	return err;
}

static size_t find_places(struct namer *namer, struct elf_file *file, struct named_file *named,
			  uint64_t address, struct source_place *places)
{
	int result = named->was_tried ? 0 : open_sources(namer, file, named);

	named->was_tried = true;
	if (named->sources) {
		uint64_t before = source_map__size(named->sources);

		result = source_map__find(named->sources, address, dwarf_room(namer), places);
		namer->dwarf_size += source_map__size(named->sources) - before;
	}
	if (result < 0)
		note_about(namer->profile, file, "Lines and inlined frames are left out of",
			   result == -E2BIG && namer->limit.inflated == DEFAULT_DWARF_INFLATED
				   ? "without --budget none, its DWARF"
				   : "its DWARF",
			   result);
	return (size_t)MAX(result, 0);
}

/* By the function's start, so that all samples in it merge. */
static void name_by_address(struct elf_file *file, uint64_t address, char name[NAME_SIZE])
{
	struct address_range range;

	if (elf_file__function_range(file, address, &range))
		address = range.start;
	snprintf(name, NAME_SIZE, "%.255s+0x%" PRIx64, lbasename(elf_file__path(file)), address);
}

size_t namer__frames(struct namer *namer, struct elf_file *file, uint64_t address,
		     uint32_t frames[MAX_INLINE_DEPTH])
{
	struct named_file *named = named_file_of(namer, file);
	struct source_place places[MAX_INLINE_DEPTH] = { 0 };
	char symbol[MAX_SYMBOL_SIZE], name[NAME_SIZE];
	size_t count = find_places(namer, file, named, address, places);

	if (!count)
		places[count++] = (struct source_place){ 0 };
	/* The symbol is the name that callers know; DWARF has __libc_malloc for malloc. */
	if (elf_file__function_name(file, address, symbol, sizeof(symbol)))
		places[count - 1].function = symbol;
	for (size_t i = 0; i < count; i++) {
		struct frame frame = {
			.address = address,
			.module = named->module,
			.file = profile__string(namer->profile, places[i].file),
			.line = places[i].line,
			.inlined = i + 1 < count,
		};

		if (places[i].function && places[i].function[0])
			demangle(places[i].function, name, sizeof(name));
		else if (frame.inlined)
			strcpy(name, "[inlined]");
		else
			name_by_address(file, address, name);
		frame.name = profile__string(namer->profile, name);
		frames[i] = profile__frame(namer->profile, &frame);
	}
	return count;
}
