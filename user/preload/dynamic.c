#include "preload/dynamic.h"

#include <stdbool.h>
#include <stddef.h>

#define OLD_VERSION 0x8000

struct symbols {
	const Elf64_Sym *table;
	const char *names;
	const Elf64_Half *versions;
	const uint32_t *gnu_hash;
	const uint32_t *sysv_hash;
};

const Elf64_Dyn *dynamic_section(const struct dl_phdr_info *object)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
			return (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
	}
	return NULL;
}

uint64_t dynamic_value(const Elf64_Dyn *entry, Elf64_Sxword tag)
{
	for (; entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	}
	return 0;
}

const void *table_at(const Elf64_Dyn *dynamic, Elf64_Addr bias, Elf64_Sxword tag)
{
	Elf64_Addr address = dynamic_value(dynamic, tag);

	/* glibc has added the bias already, except where the section is read-only. */
	return (const void *)(address && address < bias ? address + bias : address);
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

const Elf64_Sym *find_symbol(const Elf64_Dyn *dynamic, Elf64_Addr bias, const char *name)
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
