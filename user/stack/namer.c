#include "stack/namer.h"

#include <inttypes.h>

#include "profile/diagnose.h"
#include "stack/code_places.h"

/* Longer than the profile keeps, so that it marks the cut. */
#define NAME_SIZE (PROFILE_TEXT_SIZE + 8)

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

static void tell_what_is_missing(struct profile *profile, const struct elf_file *file,
				 const struct code_places *found)
{
	const char *path = elf_file__path(file);

	if (found->symbols_error)
		diagnose_symbols_unread(about_trace(profile), path, found->symbols_error);
	if (found->dwarf_error)
		diagnose_dwarf_unread(about_trace(profile), path, found->dwarf_error);
	if (found->split_error)
		diagnose_split_dwarf_unread(about_trace(profile), path, found->split_error);
}

static void add_place(struct frame_list *list, const struct language *language,
		      const struct code_places *found, size_t index)
{
	const struct source_place *place = &found->places[index];
	char text[NAME_SIZE];
	struct named_frame frame = { text, place->file, place->line, index + 1 < found->count };

	if (found->demangled[index]) {
		if (!language || !language->demangle ||
		    !language->demangle(place->function, text, sizeof(text)))
			snprintf(text, sizeof(text), "%s", found->demangled[index]);
	} else if (frame.inlined) {
		frame.name = "[inlined]";
	} else {
		/* By the function's start, so that all samples in it merge. */
		snprintf(text, sizeof(text), "%.255s+0x%" PRIx64,
			 lbasename(elf_file__path(list->file)),
			 found->function_start ?: list->address);
	}
	add_to_list(&list->sink, &frame);
}

size_t namer__frames(struct profile *profile, struct frame_pool *pool,
		     const struct snapshot *snapshot, struct elf_file *file, uint64_t address,
		     const struct stack_frame *frames[MAX_INLINE_DEPTH], bool *is_provisional)
{
	struct frame_list list = { { add_to_list }, pool, file, address, .frames = frames };
	const struct language *language = snapshot->language;
	const struct source_place *outermost;
	struct code_places found;

	if (language && language->name_from_tables)
		language->name_from_tables(snapshot->context, file, address, &list.sink);
	if (list.count)
		return list.count;
	code_places__find(&found, file, address);
	tell_what_is_missing(profile, file, &found);
	*is_provisional |= error_may_pass(found.symbols_error) || error_may_pass(found.dwarf_error);
	outermost = &found.places[found.count - 1];
	if (language && language->name_code)
		language->name_code(snapshot->context, file, address,
				    &(struct named_frame){ outermost->function, outermost->file,
							   outermost->line, false },
				    &list.sink);
	for (size_t i = 0, count = list.count ? 0 : found.count; i < count; i++)
		add_place(&list, language, &found, i);
	code_places__clear(&found);
	return list.count;
}
