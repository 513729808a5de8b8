#include "target/symbol_table.h"

#include <errno.h>
#include <wchar.h>

#include "target/elf_contents.h"
#include "util/hashmap.h"
#include "util/search.h"
#include "util/vec.h"

#define MAX_NAME_SIZE 4096
#define MAX_INFLATED_SIZE (64 << 20)
/* How much of a name is hashed where the file brings no hashes. */
#define HASHED_LENGTH 64
#define MAX_CANDIDATES 4096
#define MAX_ALIASES 32
/* How many symbols may lie between a function's own and an address inside it. */
#define MAX_NESTED 64
#define SYMBOLS_PER_READ 1024
#define WINDOWS 16
#define VERSION_HIDDEN 0x8000

struct function {
	uint64_t address;
	uint32_t size;
	uint32_t index;
};

/* The symbols or their names. They stay on disk, unless they are compressed. */
struct table_part {
	struct elf_contents contents;
	char *inflated;
};

struct symbol_table {
	const struct elf_image *image;
	struct table_part symbols;
	struct table_part strings;
	const Elf64_Shdr *versions; /* or NULL */
	size_t count;

	uint32_t *hashes; /* of each symbol; the lowest bit is always set */
	size_t hashed_length;
	struct hashmap found_names; /* index -> the name that was handed out */

	bool has_functions;
	VEC(struct function) functions;
};

/* A symbol, read in full. */
struct entry {
	Elf64_Sym symbol;
	bool is_old_version;
	char name[MAX_NAME_SIZE];
};

static int table_part__open(struct table_part *part)
{
	if (!part->contents.compression)
		return 0;
	if (part->contents.size > MAX_INFLATED_SIZE)
		return -E2BIG;
	part->inflated = xmalloc(part->contents.size);
	return elf_contents__copy(&part->contents, part->inflated);
}

/* The caller keeps within its size. */
static bool table_part__read(const struct table_part *part, uint64_t at, void *buffer, size_t size)
{
	if (part->inflated)
		return memcpy(buffer, part->inflated + at, size);
	return elf_image__read(part->contents.image, part->contents.section->sh_offset + at, buffer,
			       size);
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
	if (symbols.size / sizeof(Elf64_Sym) > MAX_SYMBOLS ||
	    strings.size > MAX_SYMBOL_STRINGS_SIZE)
		return -E2BIG;
	table = xcalloc(1, sizeof(*table));
	table->image = image;
	table->symbols.contents = symbols;
	table->strings.contents = strings;
	table->count = symbols.size / sizeof(Elf64_Sym);
	if (type == SHT_DYNSYM)
		table->versions = elf_image__section_of_type(image, SHT_GNU_versym);
	err = table_part__open(&table->symbols) ?: table_part__open(&table->strings);
	if (err)
		symbol_table__free(table);
	else
		*made = table;
	return err;
}

void symbol_table__free(struct symbol_table *table)
{
	if (!table)
		return;
	hashmap_for_each(entry, &table->found_names)
		free(entry->pointer);
	hashmap__clear(&table->found_names);
	vec_free(&table->functions);
	free(table->hashes);
	free(table->symbols.inflated);
	free(table->strings.inflated);
	free(table);
}

uint64_t symbol_table__size(const struct symbol_table *table)
{
	return table->count * (sizeof(*table->hashes) + sizeof(struct function)) +
	       table->strings.contents.size / (table->strings.inflated ? 1 : WINDOWS) +
	       (table->symbols.inflated ? table->symbols.contents.size : 0);
}

/* Returns how many it read, from `first` on: 0 at the end. */
static size_t read_symbols(const struct symbol_table *table, size_t first, Elf64_Sym *symbols,
			   size_t count)
{
	uint64_t offset = first * sizeof(*symbols);

	count = MIN(count, table->count - first);
	return table_part__read(&table->symbols, offset, symbols, count * sizeof(*symbols)) ? count
											    : 0;
}

static bool read_entry(const struct symbol_table *table, size_t index, struct entry *entry)
{
	uint16_t version;
	size_t length;
	char *suffix;

	if (!read_symbols(table, index, &entry->symbol, 1) ||
	    entry->symbol.st_name >= table->strings.contents.size)
		return false;
	length = MIN(sizeof(entry->name) - 1, table->strings.contents.size - entry->symbol.st_name);
	if (!table_part__read(&table->strings, entry->symbol.st_name, entry->name, length))
		return false;
	entry->name[length] = '\0';

	/* .symtab spells versions out: name@OLD and name@@DEFAULT. */
	suffix = strchrnul(entry->name, '@');
	entry->is_old_version = suffix[0] && suffix[1] != '@';
	*suffix = '\0';
	if (table->versions &&
	    elf_image__read(table->image, table->versions->sh_offset + index * sizeof(version),
			    &version, sizeof(version)))
		entry->is_old_version = version & VERSION_HIDDEN;
	return entry->name[0];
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

/* The function of .gnu.hash, up to a version suffix. */
static uint32_t hash_name(const char *name, size_t limit)
{
	uint32_t hash = 5381;

	for (size_t i = 0; i < limit && name[i] && name[i] != '@'; i++)
		hash = hash * 33 + (uint8_t)name[i];
	return hash;
}

/* The chains of .gnu.hash are the hashes of the defined symbols, in the symbols' order. */
static bool borrow_hashes(struct symbol_table *table)
{
	const Elf64_Shdr *section = elf_image__section_of_type(table->image, SHT_GNU_HASH);
	struct gnu_hash_header header;
	uint64_t chains_at, size;

	if (table->symbols.contents.section->sh_type != SHT_DYNSYM ||
	    !elf_image__holds(table->image, section) ||
	    !elf_image__read(table->image, section->sh_offset, &header, sizeof(header)) ||
	    header.first_symbol > table->count)
		return false;
	chains_at = sizeof(header) + header.bloom_words * sizeof(uint64_t) +
		    header.buckets * sizeof(uint32_t);
	size = (table->count - header.first_symbol) * sizeof(uint32_t);
	table->hashed_length = MAX_NAME_SIZE;
	return chains_at + size <= section->sh_size &&
	       elf_image__read(table->image, section->sh_offset + chains_at,
			       table->hashes + header.first_symbol, size);
}

/* Where each symbol's name starts; past all strings for a symbol that is not defined. */
static uint32_t *read_name_offsets(const struct symbol_table *table)
{
	uint32_t *offsets = xmalloc(table->count * sizeof(*offsets));
	Elf64_Sym batch[SYMBOLS_PER_READ];
	size_t got;

	memset(offsets, 0xff, table->count * sizeof(*offsets));
	for (size_t at = 0; (got = read_symbols(table, at, batch, ARRAY_SIZE(batch))); at += got) {
		for (size_t i = 0; i < got; i++) {
			if (is_defined(&batch[i]))
				offsets[at + i] = batch[i].st_name;
		}
	}
	return offsets;
}

/* The strings can be many megabytes, so they pass through a window. */
static void compute_hashes(struct symbol_table *table)
{
	size_t total = table->strings.contents.size;
	size_t step = MAX(total / WINDOWS, 256 << 10);
	char *window = xmalloc(step + HASHED_LENGTH + 1);
	uint32_t *offsets = read_name_offsets(table);

	table->hashed_length = HASHED_LENGTH;
	for (size_t start = 0; start < total; start += step) {
		size_t length = MIN(step + HASHED_LENGTH, total - start);
		size_t span = MIN(step, length);

		if (!table_part__read(&table->strings, start, window, length))
			break;
		window[length] = '\0';
		for (size_t i = 0; i < table->count; i++) {
			size_t at = offsets[i] - start;

			if (at < span)
				table->hashes[i] = hash_name(window + at, HASHED_LENGTH);
		}
	}
	free(offsets);
	free(window);
}

/* A runtime asks for a hundred symbols among as many thousands, and wmemchr() is vectorized. */
static size_t next_with_hash(const struct symbol_table *table, size_t from, uint32_t hash)
{
	const wchar_t *hashes = (const wchar_t *)table->hashes;
	const wchar_t *found = wmemchr(hashes + from, (wchar_t)hash, table->count - from);

	return found ? (size_t)(found - hashes) : table->count;
}

bool symbol_table__find(struct symbol_table *table, const char *name, struct elf_symbol *symbol)
{
	size_t candidates = 0, best_index = 0;
	struct hashmap_entry *kept;
	int best_visibility = -1;
	Elf64_Sym best = { 0 };
	struct entry entry;
	uint32_t hash;

	if (!table->hashes) {
		table->hashes = xcalloc(table->count, sizeof(*table->hashes));
		if (!borrow_hashes(table))
			compute_hashes(table);
		for (size_t i = 0; i < table->count; i++)
			table->hashes[i] |= 1;
	}
	hash = hash_name(name, table->hashed_length) | 1;
	for (size_t i = 0; (i = next_with_hash(table, i, hash)) < table->count; i++) {
		if (++candidates > MAX_CANDIDATES)
			break;
		if (read_entry(table, i, &entry) && is_defined(&entry.symbol) &&
		    !strcmp(entry.name, name) && visibility(&entry) > best_visibility) {
			best_visibility = visibility(&entry);
			best = entry.symbol;
			best_index = i;
		}
	}
	if (best_visibility < 0)
		return false;
	kept = hashmap__insert(&table->found_names, best_index);
	kept->pointer = kept->pointer ?: xstrdup(name);
	*symbol = (struct elf_symbol){
		.name = kept->pointer,
		.address = best.st_value,
		.size = best.st_size,
		.is_function = ELF64_ST_TYPE(best.st_info) == STT_FUNC,
		.is_thread_local = ELF64_ST_TYPE(best.st_info) == STT_TLS,
	};
	return true;
}

static void index_functions(struct symbol_table *table)
{
	Elf64_Sym batch[SYMBOLS_PER_READ];
	size_t got;

	table->has_functions = true;
	for (size_t at = 0; (got = read_symbols(table, at, batch, ARRAY_SIZE(batch))); at += got) {
		for (size_t i = 0; i < got; i++) {
			const Elf64_Sym *symbol = &batch[i];

			if (is_defined(symbol) && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
			    symbol->st_size <= UINT32_MAX)
				vec_push(&table->functions,
					 (struct function){ symbol->st_value, symbol->st_size,
							    at + i });
		}
	}
	/* Aliases keep their order: the global ones come last, where a search meets them first. */
	vec_sort_by(&table->functions, address);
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
	order = order ?: COMPARE(strlen(a->name), strlen(b->name));
	return (order ?: strcmp(a->name, b->name)) < 0;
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
		*(char *)mempcpy(name, best->name, strnlen(best->name, name_size - 1)) = '\0';
	return best;
}

bool symbol_table__function_at(struct symbol_table *table, uint64_t address,
			       struct address_range *range, char *name, size_t name_size)
{
	size_t after;

	if (!table->has_functions)
		index_functions(table);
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

	if (!table->has_functions)
		index_functions(table);
	next = count_up_to(&table->functions, address, address);
	if (next)
		gap->start = MAX(gap->start, table->functions.items[next - 1].address);
	if (next < table->functions.count)
		gap->end = MIN(gap->end, table->functions.items[next].address);
}
