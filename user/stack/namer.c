#include "stack/namer.h"

#include <errno.h>

#include <inttypes.h>

#include "profile/diagnose.h"
#include "stack/demangle.h"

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
	elf_file__set_annex(file, ELF_ANNEX_NAMES, named, named_file__free);
	if (elf_file__symbols_error(file))
		diagnose_symbols_unread(about_trace(namer->profile), elf_file__path(file),
					elf_file__symbols_error(file));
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
		if (source_map__split_error(named->sources))
			diagnose_split_dwarf_unread(about_trace(namer->profile),
						    elf_file__path(file),
						    source_map__split_error(named->sources));
	}
	if (result < 0)
		diagnose_dwarf_unread(about_trace(namer->profile), elf_file__path(file), result,
				      result == -E2BIG &&
					      namer->limit.inflated == DEFAULT_DWARF_INFLATED);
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

static void demangle_in(const struct language *language, const char *symbol, char name[NAME_SIZE])
{
	if (!language || !language->demangle || !language->demangle(symbol, name, NAME_SIZE))
		demangle(symbol, name, NAME_SIZE);
}

struct frame_list {
	struct frame_sink sink; /* first */
	struct frame_pool *pool;
	const struct elf_file *file; /* or NULL */
	uint64_t address;
	const struct stack_frame **frames;
	size_t count;
};

struct stack_frame stack_frame__from(const struct named_frame *named)
{
	/* Some compilers write -1 for no line. */
	return (struct stack_frame){ .name = named->name,
				     .file = named->file,
				     .line = named->line > INT32_MAX ? 0 : named->line,
				     .inlined = named->inlined };
}

static void add_to_list(struct frame_sink *sink, const struct named_frame *named)
{
	struct frame_list *list = (struct frame_list *)sink;
	struct stack_frame frame = stack_frame__from(named);

	if (list->file) {
		frame.module = elf_file__path(list->file);
		frame.build_id = elf_file__build_id(list->file);
		frame.address = list->address;
	}
	/* Past the limit, the last place goes to the outermost. */
	list->count -= list->count == MAX_INLINE_DEPTH;
	list->frames[list->count++] = frame_pool__add(list->pool, frame);
}

size_t namer__generated_frames(struct frame_pool *pool, const struct snapshot *snapshot,
			       uint64_t ip, const struct stack_frame *frames[MAX_INLINE_DEPTH])
{
	struct frame_list list = { { add_to_list }, pool, .frames = frames };

	if (snapshot->language && snapshot->language->name_generated)
		snapshot->language->name_generated(snapshot->context, ip, &list.sink);
	return list.count;
}

size_t namer__frames(struct namer *namer, struct frame_pool *pool, const struct snapshot *snapshot,
		     struct elf_file *file, uint64_t address,
		     const struct stack_frame *frames[MAX_INLINE_DEPTH])
{
	struct named_file *named = named_file_of(namer, file);
	struct frame_list list = { { add_to_list }, pool, file, address, .frames = frames };
	struct source_place places[MAX_INLINE_DEPTH] = { 0 };
	char symbol[MAX_SYMBOL_SIZE], name[NAME_SIZE];
	struct source_place *outermost;
	size_t count;

	if (snapshot->language && snapshot->language->name_from_tables)
		snapshot->language->name_from_tables(snapshot->context, file, address, &list.sink);
	if (list.count)
		return list.count;
	count = find_places(namer, file, named, address, places);
	if (!count)
		places[count++] = (struct source_place){ 0 };
	outermost = &places[count - 1];
	/* The symbol is the name that callers know; DWARF has __libc_malloc for malloc. */
	if (elf_file__function_name(file, address, symbol, sizeof(symbol)))
		outermost->function = symbol;
	if (snapshot->language && snapshot->language->name_code)
		snapshot->language->name_code(snapshot->context, file, address,
					      &(struct named_frame){ outermost->function,
								     outermost->file,
								     outermost->line, false },
					      &list.sink);
	if (list.count)
		return list.count;
	for (const struct source_place *place = places; place <= outermost; place++) {
		if (place->function && place->function[0])
			demangle_in(snapshot->language, place->function, name);
		else if (place < outermost)
			strcpy(name, "[inlined]");
		else
			name_by_address(file, address, name);
		add_to_list(&list.sink, &(struct named_frame){ name, place->file, place->line,
							       place < outermost });
	}
	return list.count;
}
