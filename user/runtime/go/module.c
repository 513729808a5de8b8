/*
 * runtime.firstmoduledata has no symbol in a stripped program, and an external linker may merge the
 * section of its tables into another. So it is found by its shape, and by the header it points to.
 */
#include "runtime/go/module.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "util/alloc.h"
#include "util/text.h"

#define MAX_DATA_SIZE (64 << 20)
#define MAX_RELOCATIONS_SIZE (256 << 20)
#define RELOCATIONS_AT_ONCE 2048
#define MAX_CANDIDATES 64
#define MAX_HEADER_SIZE 256
#define MAX_FUNCTIONS (1 << 24)

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* runtime.pcHeader, 1.18 to 1.26. */
struct header {
	uint32_t magic;
	uint8_t padding[2];
	uint8_t instruction_size;
	uint8_t pointer_size;
	uint64_t function_count;
	uint64_t file_count;
	uint64_t unused;
	uint64_t names, units, files, values, functions; /* from the header's start */
};

/* The words of runtime.moduledata, 1.18 to 1.26. A slice is an address, a length and a capacity. */
enum {
	WORD_HEADER,
	WORD_NAMES,
	WORD_UNITS = 4,
	WORD_FILES = 7,
	WORD_VALUES = 10,
	WORD_FUNCTIONS = 13,
	WORD_BUCKETS = 19,
	WORD_MIN_PC,
	WORD_MAX_PC,
	WORD_TEXT,
	WORD_FUNCTION_DATA_1_18 = 38,
	WORD_FUNCTION_DATA_1_20 = 40,
	WORD_COUNT,
};

/* What debug/buildinfo reads, from 1.18 on. */
struct build_info {
	char magic[14];
	uint8_t pointer_size;
	uint8_t flags;
	uint8_t unused[16];
	uint8_t length;
	char version[31];
};

#define BUILD_INFO_MAGIC "\xff Go buildinf:"
#define STRINGS_ARE_INLINE 2

static bool take_module(struct go_module *module, struct elf_file *file, const uint64_t *words)
{
	uint64_t start = words[WORD_HEADER];
	struct header header;

	if (elf_file__read(file, start, &header, sizeof(header)) != sizeof(header) ||
	    (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
	    header.instruction_size != 1 || header.pointer_size != sizeof(uint64_t) ||
	    header.function_count > MAX_FUNCTIONS || words[WORD_NAMES] != start + header.names ||
	    words[WORD_UNITS] != start + header.units ||
	    words[WORD_FILES] != start + header.files ||
	    words[WORD_VALUES] != start + header.values ||
	    words[WORD_FUNCTIONS] != start + header.functions ||
	    words[WORD_TEXT] > words[WORD_MIN_PC] || words[WORD_MIN_PC] >= words[WORD_MAX_PC])
		return false;
	*module = (struct go_module){
		.names = { words[WORD_NAMES], words[WORD_NAMES + 1] },
		.units = { words[WORD_UNITS], header.files - header.units },
		.files = { words[WORD_FILES], words[WORD_FILES + 1] },
		.values = { words[WORD_VALUES], words[WORD_VALUES + 1] },
		.functions = { words[WORD_FUNCTIONS], words[WORD_FUNCTIONS + 1] },
		.function_count = header.function_count,
		.buckets = words[WORD_BUCKETS],
		.text = words[WORD_TEXT],
		.code = { words[WORD_MIN_PC], words[WORD_MAX_PC] },
		.is_before_1_20 = header.magic == MAGIC_1_18,
	};
	module->function_data =
		words[module->is_before_1_20 ? WORD_FUNCTION_DATA_1_18 : WORD_FUNCTION_DATA_1_20];
	return true;
}

static bool search(struct go_module *module, struct elf_file *file, const uint64_t *words,
		   size_t count, uint64_t address)
{
	int tried = 0;

	for (const uint64_t *at = words; count >= WORD_COUNT && tried < MAX_CANDIDATES;
	     at++, count--) {
		uint64_t header_size = at[WORD_NAMES] - at[WORD_HEADER];

		if (header_size < sizeof(struct header) || header_size > MAX_HEADER_SIZE ||
		    at[WORD_NAMES + 1] != at[WORD_NAMES + 2] || at[WORD_UNITS] <= at[WORD_NAMES])
			continue;
		if (take_module(module, file, at)) {
			module->address = address + (uint64_t)(at - words) * sizeof(*at);
			return true;
		}
		tried++;
	}
	return false;
}

/* Some linkers, lld for one, leave the pointers of a PIE as zeroes until it is loaded. */
static void relocate(struct elf_file *file, uint64_t start, uint64_t *words, size_t count)
{
	Elf64_Rela *entries;
	struct address_range range;
	size_t size = 1;

	if (!elf_file__section_range(file, ".rela.dyn", &range) ||
	    range.end - range.start > MAX_RELOCATIONS_SIZE)
		return;
	entries = xcalloc(RELOCATIONS_AT_ONCE, sizeof(*entries));
	for (uint64_t at = range.start; size && at < range.end; at += size) {
		size = elf_file__read(file, at, entries,
				      MIN(range.end - at, RELOCATIONS_AT_ONCE * sizeof(*entries)));
		for (size_t i = 0; i < size / sizeof(*entries); i++) {
			uint64_t word = (entries[i].r_offset - start) / sizeof(*words);

			if (ELF64_R_TYPE(entries[i].r_info) == R_X86_64_RELATIVE && word < count)
				words[word] = (uint64_t)entries[i].r_addend;
		}
	}
	free(entries);
}

static bool read_build_info(struct elf_file *file, struct build_info *info)
{
	struct address_range range;

	return elf_file__section_range(file, ".go.buildinfo", &range) &&
	       elf_file__read(file, range.start, info, sizeof(*info)) == sizeof(*info) &&
	       !memcmp(info->magic, BUILD_INFO_MAGIC, sizeof(info->magic)) &&
	       info->flags & STRINGS_ARE_INLINE;
}

/* Older linkers write no build information into a library of -buildmode=shared. */
static bool read_version_variable(struct elf_file *file, struct build_info *info)
{
	uint64_t address = elf_file__symbol_address(file, "runtime.buildVersion"), text[2];

	if (!address || elf_file__read(file, address, text, sizeof(text)) != sizeof(text))
		return false;
	text[0] = elf_file__symbol_address(file, "runtime.buildVersion.str") ?: text[0];
	info->length = (uint8_t)elf_file__read(file, text[0], info->version,
					       MIN(text[1], sizeof(info->version)));
	return true;
}

int go_read_version(struct elf_file *file, char *version, size_t size)
{
	struct build_info info;
	const char *number = info.version + strlen("go");
	size_t length = 0;

	version[0] = '\0';
	if (!read_build_info(file, &info) && !read_version_variable(file, &info))
		return 0;
	info.version[MIN(info.length, sizeof(info.version) - 1)] = '\0';
	if (!text_starts_with(info.version, "go1."))
		return 0;
	/* The names of experiments may follow. */
	while (isalnum((unsigned char)number[length]) || number[length] == '.')
		length++;
	snprintf(version, size, "%.*s", (int)length, number);
	return (int)MIN(strtoul(number + strlen("1."), NULL, 10), UINT16_MAX);
}

bool go_module__find(struct go_module *module, struct elf_file *file)
{
	struct address_range range;
	size_t size, count;
	uint64_t *words;
	bool found;

	if (!elf_file__section_range(file, ".go.module", &range) &&
	    !elf_file__section_range(file, ".noptrdata", &range))
		return false;
	size = MIN(range.end - range.start, MAX_DATA_SIZE);
	words = xmalloc(size);
	count = elf_file__read(file, range.start, words, size) / sizeof(*words);
	found = search(module, file, words, count, range.start);
	if (!found) {
		relocate(file, range.start, words, count);
		found = search(module, file, words, count, range.start);
	}
	free(words);
	return found;
}
