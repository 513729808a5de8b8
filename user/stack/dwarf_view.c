#include "stack/dwarf_view.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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

static int add_section(struct dwarf_view *view, const char *name, const struct elf_contents *source,
		       char *room)
{
	struct view_header *header = (struct view_header *)view->bytes;
	bool is_written = !strcmp(name, ".debug_abbrev") || !strcmp(name, ".debug_info.dwo");
	size_t index = header->file.e_shnum++;
	char *bytes = room;
	int err = elf_contents__place(source, room, is_written, &bytes);

	/* libdw is not to look for the skeleton of a split unit: it gets it as a plain one. */
	memcpy(header->names[index], name, MIN(1 + strcspn(name + 1, "."), NAME_SIZE - 1));
	header->sections[index] = (Elf64_Shdr){
		.sh_name = index * NAME_SIZE,
		.sh_type = SHT_PROGBITS,
		.sh_addr = source->section->sh_addr,
		.sh_offset = (uint64_t)(bytes - view->bytes),
		.sh_size = source->size,
		.sh_addralign = 1,
	};
	return err;
}

int dwarf_view__open(struct dwarf_view *view, const struct elf_image *image,
		     const char *const *names)
{
	uint64_t page = (uint64_t)getpagesize(), at = page, size = page;
	struct elf_contents sources[MAX_SECTIONS];
	const char *found[MAX_SECTIONS];
	size_t count = 0;
	int err = 0;

	for (; *names && count < MAX_SECTIONS; names++) {
		if (!elf_contents__find(&sources[count], image, *names))
			continue;
		size += elf_contents__room(&sources[count]);
		found[count++] = *names;
	}
	if (!count)
		return -ENOENT;
	*view = (struct dwarf_view){ .bytes = elf_contents_reserve(size), .size = size };
	if (!view->bytes || mmap(view->bytes, page, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
		dwarf_view__close(view);
		return -E2BIG;
	}
	start_header((struct view_header *)view->bytes, &image->header);
	for (size_t i = 0; i < count && !err; at += elf_contents__room(&sources[i++]))
		err = add_section(view, found[i], &sources[i], view->bytes + at);
	add_stand_in((struct view_header *)view->bytes);
	elf_version(EV_CURRENT);
	view->elf = err ? NULL : elf_memory(view->bytes, size);
	if (view->elf)
		return 0;
	dwarf_view__close(view);
	return err ?: -EINVAL;
}

void dwarf_view__close(struct dwarf_view *view)
{
	elf_end(view->elf);
	if (view->bytes)
		munmap(view->bytes, view->size);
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
