#include "target/symbol_table.h"

#include <errno.h>
#include <sys/mman.h>

#include "target/elf_contents.h"
#include "util/search.h"
#include "util/vec.h"

#define MAX_NAME_SIZE 4096
#define MAX_ALIASES 32
#define SYMBOLS_PER_BATCH 32
/* How many symbols may lie between a function's own and an address inside it. */
#define MAX_NESTED 64
#define VERSION_HIDDEN 0x8000
/* Added to the rank of a symbol of .dynsym, so that it goes before any other. */
#define DYNAMIC_RANK 4

struct function {
	uint64_t address;
	uint32_t size;
	uint32_t index;
};

struct symbol_table {
	const struct elf_image *image;
	bool is_dynamic;
	char *room; /* for the next two */
	uint64_t room_size;
	char *symbols;
	char *strings;
	uint64_t strings_size;
	uint16_t *versions; /* or NULL */
	size_t count;

	bool has_functions;
	VEC(struct function) functions;
};

struct entry {
	Elf64_Sym symbol;
	bool is_old_version;
	const char *name; /* with no NUL of its own, if it has a version */
	size_t length;
};

static void load_versions(struct symbol_table *table)
{
	const Elf64_Shdr *section = elf_image__section_of_type(table->image, SHT_GNU_versym);

	if (section && section->sh_size / sizeof(*table->versions) >= table->count)
		table->versions = elf_image__load(table->image, section,
						  MAX_SYMBOLS * sizeof(*table->versions));
}

int symbol_table__new(const struct elf_image *image, uint32_t type, struct symbol_table **made)
{
	struct elf_contents symbols, strings;
	struct symbol_table *table;
	int err;

	if (!elf_contents__of(&symbols, image, elf_image__section_of_type(image, type)) ||
	    symbols.section->sh_link >= image->section_count ||
	    !elf_contents__of(&strings, image, &image->sections[symbols.section->sh_link]))
		return -ENOENT;
	if (symbols.size / sizeof(Elf64_Sym) > MAX_SYMBOLS)
		return -E2BIG;
	table = xcalloc(1, sizeof(*table));
	table->image = image;
	table->is_dynamic = type == SHT_DYNSYM;
	table->count = symbols.size / sizeof(Elf64_Sym);
	table->strings_size = strings.size;
	table->room_size = elf_contents__room(&symbols) + elf_contents__room(&strings);
	table->room = elf_contents_reserve(table->room_size);
	if (table->is_dynamic)
		load_versions(table);
	err = table->room ? elf_contents__place(&symbols, table->room, false, &table->symbols)
			  : -E2BIG;
	if (!err)
		err = elf_contents__place(&strings, table->room + elf_contents__room(&symbols),
					  false, &table->strings);
	if (err)
		symbol_table__free(table);
	else
		*made = table;
	return err;
}

void symbol_table__free(struct symbol_table *table)
{
	if (table->room)
		munmap(table->room, table->room_size);
	vec_free(&table->functions);
	free(table->versions);
	free(table);
}

size_t symbol_table__count(const struct symbol_table *table)
{
	return table->count;
}

/* The table need not be aligned. */
static Elf64_Sym symbol_at(const struct symbol_table *table, size_t index)
{
	Elf64_Sym symbol;

	memcpy(&symbol, table->symbols + index * sizeof(symbol), sizeof(symbol));
	return symbol;
}

static bool read_entry(const struct symbol_table *table, size_t index, struct entry *entry)
{
	const char *suffix;

	entry->symbol = symbol_at(table, index);
	if (entry->symbol.st_name >= table->strings_size)
		return false;
	entry->name = table->strings + entry->symbol.st_name;
	entry->length = strnlen(entry->name, MAX_NAME_SIZE - 1);
	/* .symtab spells versions out: name@OLD and name@@DEFAULT. */
	suffix = memchr(entry->name, '@', entry->length);
	entry->length = suffix ? (size_t)(suffix - entry->name) : entry->length;
	entry->is_old_version = table->versions ? table->versions[index] & VERSION_HIDDEN
						: suffix && suffix[1] != '@';
	return entry->length;
}

static bool is_defined(const Elf64_Sym *symbol)
{
	unsigned int type = ELF64_ST_TYPE(symbol->st_info);

	return symbol->st_shndx != SHN_UNDEF &&
	       (type == STT_FUNC || type == STT_OBJECT || type == STT_TLS || type == STT_NOTYPE);
}

/* Higher for a symbol that other files would bind to. */
static int visibility(const struct entry *entry)
{
	if (ELF64_ST_BIND(entry->symbol.st_info) == STB_LOCAL)
		return 0;
	return entry->is_old_version ? 1 : 2;
}

size_t symbol_table__add_to(const struct symbol_table *table, struct symbol_index *index)
{
	size_t count = elf_image__is_intact(table->image) ? table->count : 0, defined = 0;
	struct indexed_symbol batch[SYMBOLS_PER_BATCH];
	size_t batched = 0;

	for (size_t i = 0; i < count; i++) {
		Elf64_Sym symbol = symbol_at(table, i);
		struct entry entry;

		/* The names of .dynsym lie in another order than its symbols. */
		if (index && i + SYMBOLS_PER_BATCH < count)
			__builtin_prefetch(table->strings +
					   symbol_at(table, i + SYMBOLS_PER_BATCH).st_name %
						   table->strings_size);
		if (!is_defined(&symbol))
			continue;
		defined++;
		if (!index || !read_entry(table, i, &entry))
			continue;
		batch[batched++] = (struct indexed_symbol){
			.hash = symbol_index__hash(entry.name, entry.length),
			.address = symbol.st_value,
			.size = (uint32_t)MIN(symbol.st_size, UINT32_MAX),
			.type = ELF64_ST_TYPE(symbol.st_info),
			.rank = (uint16_t)(visibility(&entry) + table->is_dynamic * DYNAMIC_RANK),
		};
		if (batched == ARRAY_SIZE(batch)) {
			symbol_index__add(index, batch, batched);
			batched = 0;
		}
	}
	if (batched)
		symbol_index__add(index, batch, batched);
	return defined;
}

/* False once the file has been written to. */
static bool index_functions(struct symbol_table *table)
{
	if (!elf_image__is_intact(table->image))
		return false;
	if (table->has_functions)
		return true;
	for (size_t i = 0; i < table->count; i++) {
		Elf64_Sym symbol = symbol_at(table, i);

		if (is_defined(&symbol) && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
		    symbol.st_size <= UINT32_MAX)
			vec_push(&table->functions,
				 (struct function){ symbol.st_value, symbol.st_size, i });
	}
	/* Aliases keep their order: the global ones come last, where a search meets them first. */
	vec_sort_by(&table->functions, address);
	return table->has_functions = true;
}

static bool covers(const struct function *function, uint64_t address)
{
	return address - function->address < MAX(function->size, 1);
}

/* malloc before __libc_malloc, and that before __GI___libc_malloc. */
static bool is_better_name(const struct entry *a, const struct entry *b)
{
	int order = COMPARE(visibility(b), visibility(a));

	order = order ?: COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	order = order ?: COMPARE(a->length, b->length);
	return (order ?: memcmp(a->name, b->name, a->length)) < 0;
}

/* Among the functions that start where number `last` does, and cover the address. */
static bool choose_name(const struct symbol_table *table, size_t last, uint64_t address, char *name,
			size_t name_size)
{
	const struct function *functions = table->functions.items;
	struct entry entries[2];
	struct entry *best = NULL;

	for (size_t back = 0; back <= last && back < MAX_ALIASES; back++) {
		const struct function *alias = &functions[last - back];
		struct entry *spare = &entries[best == entries];

		if (alias->address != functions[last].address)
			break;
		if (covers(alias, address) && read_entry(table, alias->index, spare) &&
		    (!best || is_better_name(spare, best)))
			best = spare;
	}
	if (best)
		*(char *)mempcpy(name, best->name, MIN(best->length, name_size - 1)) = '\0';
	return best;
}

bool symbol_table__function_at(struct symbol_table *table, uint64_t address,
			       struct address_range *range, char *name, size_t name_size)
{
	size_t after;

	if (!index_functions(table))
		return false;
	after = count_up_to(&table->functions, address, address);
	for (size_t back = 1; back <= after && back <= MAX_NESTED; back++) {
		const struct function *function = &table->functions.items[after - back];

		if (!covers(function, address))
			continue;
		range->start = function->address;
		range->end = function->address + function->size;
		return !name || choose_name(table, after - back, address, name, name_size);
	}
	return false;
}

void symbol_table__narrow(struct symbol_table *table, uint64_t address, struct address_range *gap)
{
	size_t next;

	if (!index_functions(table))
		return;
	next = count_up_to(&table->functions, address, address);
	if (next)
		gap->start = MAX(gap->start, table->functions.items[next - 1].address);
	if (next < table->functions.count)
		gap->end = MIN(gap->end, table->functions.items[next].address);
}
