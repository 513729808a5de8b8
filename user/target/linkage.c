#include "target/linkage.h"

#include "target/elf_image.h"

#define MAX_TABLE_SIZE (32 << 20)

static void read_symbols(struct linkage *linkage, const struct elf_image *image, uint32_t type)
{
	const Elf64_Shdr *symbols = elf_image__section_of_type(image, type);

	*linkage = (struct linkage){ 0 };
	if (!symbols || symbols->sh_link >= image->section_count)
		return;
	linkage->names = elf_image__load(image, &image->sections[symbols->sh_link], MAX_TABLE_SIZE);
	if (!linkage->names)
		return;
	linkage->names_size = image->sections[symbols->sh_link].sh_size;
	linkage->symbols.items = elf_image__load(image, symbols, MAX_TABLE_SIZE);
	if (linkage->symbols.items)
		linkage->symbols.count = symbols->sh_size / sizeof(Elf64_Sym);
}

static bool is_ifunc(const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);

	return type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE;
}

static void read_tables(struct linkage *linkage, const struct elf_image *image)
{
	size_t room = MAX_TABLE_SIZE;

	read_symbols(linkage, image, SHT_DYNSYM);
	for (size_t i = 0; i < image->section_count; i++) {
		const Elf64_Shdr *section = &image->sections[i];
		Elf64_Rela *table = section->sh_type == SHT_RELA && section->sh_flags & SHF_ALLOC
					    ? elf_image__load(image, section, room)
					    : NULL;

		if (!table)
			continue;
		room -= section->sh_size;
		for (size_t at = 0; at < section->sh_size / sizeof(*table); at++) {
			if (ELF64_R_SYM(table[at].r_info) || is_ifunc(&table[at]))
				vec_push(&linkage->relocations, table[at]);
		}
		free(table);
	}
}

static void put_linkage(void *file, struct message *request, struct message *answer)
{
	struct linkage linkage;

	(void)request;
	read_tables(&linkage, elf_file__part(file, ELF_PART_MAIN));
	message__put_vec(answer, &linkage.symbols);
	message__put_vec(answer, &linkage.relocations);
	message__put_array(answer, linkage.names, linkage.names_size, 1);
	linkage__clear(&linkage);
}

void linkage__read(struct linkage *linkage, struct elf_file *file)
{
	struct message answer;

	elf_file__recall(file, put_linkage, &(struct message){ 0 }, &answer,
			 4 * (size_t)MAX_TABLE_SIZE);
	message__take_vec(&answer, &linkage->symbols, MAX_TABLE_SIZE);
	message__take_vec(&answer, &linkage->relocations, MAX_TABLE_SIZE);
	linkage->names = message__take_array(&answer, &linkage->names_size, MAX_TABLE_SIZE, 1);
	message__clear(&answer);
}

void linkage__clear(struct linkage *linkage)
{
	vec_free(&linkage->symbols);
	vec_free(&linkage->relocations);
	free(linkage->names);
	linkage->names = NULL;
}

const char *linkage__name(const struct linkage *linkage, const Elf64_Sym *symbol)
{
	return symbol->st_name < linkage->names_size ? linkage->names + symbol->st_name : "";
}

static bool lists(const struct linkage *linkage, const char *name, bool is_defined)
{
	vec_for_each(symbol, &linkage->symbols) {
		if ((symbol->st_shndx != SHN_UNDEF) == is_defined &&
		    !strcmp(linkage__name(linkage, symbol), name))
			return true;
	}
	return false;
}

bool linkage__exports(const struct linkage *linkage, const char *name)
{
	return lists(linkage, name, true);
}

bool linkage__imports(const struct linkage *linkage, const char *name)
{
	return lists(linkage, name, false);
}

static const Elf64_Sym *symbol_of(const struct linkage *linkage, const Elf64_Rela *relocation)
{
	size_t index = ELF64_R_SYM(relocation->r_info);

	return index && index < linkage->symbols.count ? &linkage->symbols.items[index] : NULL;
}

bool linkage__relocates(const struct linkage *linkage, const char *name)
{
	vec_for_each(relocation, &linkage->relocations) {
		const Elf64_Sym *symbol = symbol_of(linkage, relocation);

		if (symbol && !strcmp(linkage__name(linkage, symbol), name))
			return true;
	}
	return false;
}

bool linkage__slot(const struct linkage *linkage, uint64_t address, struct slot *slot)
{
	vec_for_each(relocation, &linkage->relocations) {
		const Elf64_Sym *symbol = symbol_of(linkage, relocation);

		if (relocation->r_offset != address)
			continue;
		*slot = (struct slot){ .name = symbol ? linkage__name(linkage, symbol) : "" };
		if (is_ifunc(relocation))
			slot->resolver = (uint64_t)relocation->r_addend;
		else if (symbol && symbol->st_shndx != SHN_UNDEF &&
			 ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
			slot->function = symbol->st_value;
		return true;
	}
	return false;
}

bool is_resolver_of(const struct elf_file *file, uint64_t resolver, const char *text)
{
	static const uint32_t tables[] = { SHT_DYNSYM, SHT_SYMTAB };
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(tables) && !found; i++) {
		struct linkage table;

		read_symbols(&table, elf_file__part(file, ELF_PART_MAIN), tables[i]);
		vec_for_each(symbol, &table.symbols)
			found |= symbol->st_value == resolver &&
				 ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC &&
				 strstr(linkage__name(&table, symbol), text);
		linkage__clear(&table);
	}
	return found;
}
