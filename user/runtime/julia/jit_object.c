#include "runtime/julia/jit_object.h"

#include "target/elf_image.h"
#include "util/vec.h"

#define MAX_SECTIONS 1024

struct jit_object {
	struct source_map *sources; /* NULL under -g0 */
	Elf64_Sym *symbols;	    /* of the code, with their addresses in the process */
	size_t symbol_count;
	char *names;
	size_t names_size;
};

struct loose_file {
	uint8_t *bytes;
	size_t size;
	Elf64_Shdr *sections;
	size_t section_count;
};

/* NULL unless the section lies within the file. */
static const Elf64_Shdr *section_at(const struct loose_file *file, uint64_t index)
{
	const Elf64_Shdr *section = index < file->section_count ? &file->sections[index] : NULL;

	return section && section->sh_offset <= file->size &&
			       section->sh_size <= file->size - section->sh_offset
		       ? section
		       : NULL;
}

/* A copy, since the original need not be aligned; with a NUL after it. */
static void *copy_of(const struct loose_file *file, uint64_t offset, size_t size)
{
	return xmemdup(file->bytes + offset, size, size + 1);
}

static void load_symbols(struct jit_object *object, const struct loose_file *file,
			 const Elf64_Shdr *table, uint64_t code, uint64_t start)
{
	const Elf64_Shdr *names = section_at(file, table->sh_link);

	if (!names)
		return;
	object->names = copy_of(file, names->sh_offset, names->sh_size);
	object->names_size = names->sh_size;
	object->symbols = copy_of(file, table->sh_offset, table->sh_size);
	object->symbol_count = table->sh_size / sizeof(Elf64_Sym);
	for (size_t i = 0; i < object->symbol_count; i++)
		object->symbols[i].st_value += object->symbols[i].st_shndx == code ? start : 0;
}

/* DWARF needs just these two kinds: offsets into its other sections, and addresses. */
static void relocate(const struct jit_object *object, struct loose_file *file,
		     const Elf64_Shdr *table)
{
	const Elf64_Shdr *section = section_at(file, table->sh_info);
	Elf64_Rela entry;

	if (!object->symbols || !section || section->sh_flags & SHF_ALLOC)
		return;
	for (size_t at = 0; at + sizeof(entry) <= table->sh_size; at += sizeof(entry)) {
		uint64_t value, kind, width;

		memcpy(&entry, file->bytes + table->sh_offset + at, sizeof(entry));
		kind = ELF64_R_TYPE(entry.r_info);
		width = kind == R_X86_64_64 ? 8 : kind == R_X86_64_32 ? 4 : 0;
		if (ELF64_R_SYM(entry.r_info) >= object->symbol_count ||
		    entry.r_offset > section->sh_size || width > section->sh_size - entry.r_offset)
			continue;
		value = object->symbols[ELF64_R_SYM(entry.r_info)].st_value +
			(uint64_t)entry.r_addend;
		memcpy(file->bytes + section->sh_offset + entry.r_offset, &value, width);
	}
}

static void open_sources(struct jit_object *object, const struct loose_file *file)
{
	const Elf64_Half linked = ET_DYN;
	struct elf_image *image;

	memcpy(file->bytes + offsetof(Elf64_Ehdr, e_type), &linked, sizeof(linked));
	image = elf_image__of_bytes(copy_of(file, 0, file->size), file->size);
	if (image)
		source_map__open_image(image, &object->sources);
	elf_image__close(image);
}

struct jit_object *jit_object__new(uint8_t *bytes, size_t size, uint64_t code, uint64_t start)
{
	struct loose_file file = { .size = size };
	struct jit_object *object;
	Elf64_Ehdr header;

	if (size < sizeof(header))
		return NULL;
	memcpy(&header, bytes, sizeof(header));
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_shnum > MAX_SECTIONS ||
	    header.e_shoff > size || header.e_shnum * sizeof(Elf64_Shdr) > size - header.e_shoff)
		return NULL;
	file.bytes = bytes;
	file.section_count = header.e_shnum;
	file.sections = copy_of(&file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
	object = xcalloc(1, sizeof(*object));
	for (size_t i = 0; i < file.section_count && !object->symbols; i++) {
		if (section_at(&file, i) && file.sections[i].sh_type == SHT_SYMTAB)
			load_symbols(object, &file, &file.sections[i], code, start);
	}
	for (size_t i = 0; i < file.section_count; i++) {
		if (section_at(&file, i) && file.sections[i].sh_type == SHT_RELA)
			relocate(object, &file, &file.sections[i]);
	}
	open_sources(object, &file);
	free(file.sections);
	return object;
}

void jit_object__free(struct jit_object *object)
{
	if (!object)
		return;
	source_map__free(object->sources);
	free(object->symbols);
	free(object->names);
	free(object);
}

size_t jit_object__find(struct jit_object *object, uint64_t ip,
			struct source_place places[MAX_INLINE_DEPTH])
{
	for (size_t i = 0; i < object->symbol_count; i++) {
		const Elf64_Sym *symbol = &object->symbols[i];
		int count;

		if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
		    ip - symbol->st_value >= symbol->st_size ||
		    symbol->st_name >= object->names_size)
			continue;
		count = object->sources ? source_map__find(object->sources, ip, places) : 0;
		if (count <= 0) {
			places[0] = (struct source_place){ 0 };
			count = 1;
		}
		places[count - 1].function = object->names + symbol->st_name;
		return (size_t)count;
	}
	return 0;
}
