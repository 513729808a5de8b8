#include "preload/symbols.h"

#include <link.h>
#include <stddef.h>
#include <sys/mman.h>

#define OLD_VERSION 0x8000

struct symbols {
	const Elf64_Sym *table;
	const char *names;
	const Elf64_Half *versions;
	const uint32_t *gnu_hash;
	const uint32_t *sysv_hash;
};

struct search {
	const char *name;
	bool is_past_self;
	struct definition found;
};

static const Elf64_Dyn *dynamic_section(const struct dl_phdr_info *object)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
			return (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
	}
	return NULL;
}

static const void *table_at(const Elf64_Dyn *entry, Elf64_Addr bias, Elf64_Sxword tag)
{
	for (; entry && entry->d_tag != DT_NULL; entry++) {
		Elf64_Addr address = entry->d_un.d_ptr;

		/* glibc has added the bias already, except where the section is read-only. */
		if (entry->d_tag == tag)
			return (const void *)(address < bias ? address + bias : address);
	}
	return NULL;
}

/* Without strcmp(), which may be another wrapper's, and not be ready. */
static bool defines(const struct symbols *symbols, uint32_t index, const char *name)
{
	const char *other = symbols->names + symbols->table[index].st_name;

	if (symbols->table[index].st_shndx == SHN_UNDEF ||
	    (symbols->versions && symbols->versions[index] & OLD_VERSION))
		return false;
	while (*name && *name == *other) {
		name++;
		other++;
	}
	return *name == *other;
}

static uint32_t find_by_gnu_hash(const struct symbols *symbols, const char *name)
{
	uint32_t bucket_count = symbols->gnu_hash[0], first_hashed = symbols->gnu_hash[1];
	const uint32_t *buckets = symbols->gnu_hash + 4 + 2 * symbols->gnu_hash[2];
	const uint32_t *chains = buckets + bucket_count;
	uint32_t hash = 5381;

	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
		uint32_t link = chains[index - first_hashed];

		if ((link | 1) == (hash | 1) && defines(symbols, index, name))
			return index;
		if (link & 1)
			break;
	}
	return 0;
}

/* Such objects are rare enough to be searched from end to end. */
static uint32_t find_by_scan(const struct symbols *symbols, const char *name)
{
	for (uint32_t index = 1; symbols->sysv_hash && index < symbols->sysv_hash[1]; index++) {
		if (defines(symbols, index, name))
			return index;
	}
	return 0;
}

static const Elf64_Sym *find_symbol(const Elf64_Dyn *dynamic, Elf64_Addr bias, const char *name)
{
	struct symbols symbols = {
		.table = table_at(dynamic, bias, DT_SYMTAB),
		.names = table_at(dynamic, bias, DT_STRTAB),
		.versions = table_at(dynamic, bias, DT_VERSYM),
		.gnu_hash = table_at(dynamic, bias, DT_GNU_HASH),
		.sysv_hash = table_at(dynamic, bias, DT_HASH),
	};
	uint32_t index;

	if (!symbols.table || !symbols.names)
		return NULL;
	index = symbols.gnu_hash ? find_by_gnu_hash(&symbols, name) : find_by_scan(&symbols, name);
	return index ? &symbols.table[index] : NULL;
}

static void *find_in(const Elf64_Dyn *dynamic, Elf64_Addr bias, const char *name)
{
	const Elf64_Sym *symbol = find_symbol(dynamic, bias, name);
	void *function;

	if (!symbol)
		return NULL;
	function = (void *)(bias + symbol->st_value);
	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(void))function)();
	return function;
}

/* Objects come in the order of their loading, which is that in which the linker searches them. */
static int visit(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *context)
{
	const Elf64_Dyn *dynamic = dynamic_section(object);
	struct search *search = context;
	void *function;

	if (dynamic == _DYNAMIC) {
		search->is_past_self = true;
		return 0;
	}
	function = find_in(dynamic, object->dlpi_addr, search->name);
	if (!function || (search->found.function && !search->is_past_self))
		return 0;
	search->found.function = function;
	search->found.object = dynamic;
	search->found.is_preempted |= !search->is_past_self;
	return search->is_past_self;
}

struct definition find_next_definition(const char *name)
{
	struct search search = { .name = name };

	dl_iterate_phdr(visit, &search);
	return search.found;
}

/* The symbol table lies between the ELF header and the names, in a segment that has no code. */
void withdraw_definitions(const char *const *names, int count)
{
	extern char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
	Elf64_Addr bias = (Elf64_Addr)own_start;
	size_t size = (size_t)((const char *)table_at(_DYNAMIC, bias, DT_STRTAB) - own_start);

	if (mprotect(own_start, size, PROT_READ | PROT_WRITE))
		return;
	for (int i = 0; i < count; i++) {
		Elf64_Sym *symbol = (Elf64_Sym *)find_symbol(_DYNAMIC, bias, names[i]);

		if (symbol) {
			symbol->st_value = 0;
			symbol->st_shndx = SHN_UNDEF;
		}
	}
	mprotect(own_start, size, PROT_READ);
}
