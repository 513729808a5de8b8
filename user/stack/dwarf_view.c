#include "stack/dwarf_view.h"

#include <errno.h>
#include <string.h>

#include "target/elf_contents.h"
#include "util/alloc.h"

#define MAX_SECTIONS 15
#define NAME_SIZE 32

/* How a view begins. Section 0 is empty, and section 1 is `names`. */
struct view_header {
	Elf64_Ehdr file;
	Elf64_Shdr sections[2 + MAX_SECTIONS];
	char names[2 + MAX_SECTIONS][NAME_SIZE];
};

/* At least one NUL follows each section, which ends a string that the file did not. */
static uint64_t room_for(const struct elf_contents *source)
{
	return roundup(source->size + 1, 16);
}

void dwarf_view__measure(const struct elf_image *image, const char *const *names,
			 struct dwarf_cost *cost)
{
	struct elf_contents source;

	for (; *names; names++) {
		if (!elf_contents__find(&source, image, *names))
			continue;
		cost->bytes += room_for(&source);
		cost->inflated += source.compression ? source.size : 0;
	}
}

static void start_header(struct view_header *header, const Elf64_Ehdr *original)
{
	header->file = (Elf64_Ehdr){
		.e_type = ET_DYN,
		.e_machine = original->e_machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct view_header, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 2,
		.e_shstrndx = 1,
	};
	memcpy(header->file.e_ident, original->e_ident, EI_NIDENT);
	header->sections[1] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct view_header, names),
		.sh_size = sizeof(header->names),
	};
}

/* libdw refuses a file with nothing but strings, which dwz makes. It gets a byte of lines. */
static void add_stand_in(struct view_header *header)
{
	if (header->file.e_shnum != 3 || strcmp(header->names[2], ".debug_str") != 0)
		return;
	strcpy(header->names[3], ".debug_line");
	header->sections[header->file.e_shnum++] = (Elf64_Shdr){
		.sh_name = 3 * NAME_SIZE,
		.sh_type = SHT_PROGBITS,
		.sh_offset = offsetof(struct view_header, names),
		.sh_size = 1,
	};
}

int dwarf_view__open(struct dwarf_view *view, const struct elf_image *image,
		     const char *const *names, uint64_t limit)
{
	struct dwarf_cost cost = { 0 };
	uint64_t at = sizeof(struct view_header), end;
	struct view_header *header;
	struct elf_contents source;
	int err = 0;

	dwarf_view__measure(image, names, &cost);
	if (!cost.bytes || cost.bytes > limit)
		return cost.bytes ? -E2BIG : -ENOENT;
	end = at + cost.bytes;
	view->bytes = xcalloc(1, end);
	header = (struct view_header *)view->bytes;
	start_header(header, &image->header);
	for (; *names && !err && header->file.e_shnum < ARRAY_SIZE(header->sections); names++) {
		size_t index = header->file.e_shnum;

		if (!elf_contents__find(&source, image, *names))
			continue;
		/* The file may have changed since it was measured. */
		err = room_for(&source) > end - at ? -EINVAL
						   : elf_contents__copy(&source, view->bytes + at);
		/* libdw is not to look for the skeleton of a split unit: it gets it as a plain one.
		 */
		memcpy(header->names[index], *names,
		       MIN(1 + strcspn(*names + 1, "."), NAME_SIZE - 1));
		header->sections[header->file.e_shnum++] = (Elf64_Shdr){
			.sh_name = index * NAME_SIZE,
			.sh_type = SHT_PROGBITS,
			.sh_addr = source.section->sh_addr,
			.sh_offset = at,
			.sh_size = source.size,
			.sh_addralign = 1,
		};
		at += room_for(&source);
	}
	add_stand_in(header);
	elf_version(EV_CURRENT);
	view->elf = err ? NULL : elf_memory(view->bytes, end);
	if (view->elf)
		return 0;
	dwarf_view__close(view);
	return err ?: -EINVAL;
}

void dwarf_view__close(struct dwarf_view *view)
{
	elf_end(view->elf);
	free(view->bytes);
	*view = (struct dwarf_view){ 0 };
}

const Elf64_Shdr *dwarf_view__header(const struct dwarf_view *view, const char *name)
{
	const struct view_header *header = (const struct view_header *)view->bytes;

	for (size_t i = 0; i < header->file.e_shnum; i++) {
		if (!strcmp(header->names[i], name))
			return &header->sections[i];
	}
	return NULL;
}

struct dwarf_cursor dwarf_view__cursor(const struct dwarf_view *view, const char *name,
				       uint64_t offset)
{
	const Elf64_Shdr *section = dwarf_view__header(view, name);
	const uint8_t *start = (const uint8_t *)view->bytes + (section ? section->sh_offset : 0);
	struct dwarf_cursor cursor = { start, .end = start + (section ? section->sh_size : 0) };

	dwarf_cursor__skip(&cursor, offset);
	return cursor;
}
