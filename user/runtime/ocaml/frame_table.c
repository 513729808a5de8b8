/* Follows frame_descr and caml_debuginfo_location() in runtime/backtrace_nat.c, 4.13 to 5.3. */
#include "runtime/ocaml/frame_table.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "util/alloc.h"
#include "util/vec.h"

#define MAX_DESCRIPTORS (1 << 19)
#define MAX_MODULES 8192

#define HAS_PLACES 1
#define HAS_BLOCKS 2
#define RETURNS_TO_C 0xffff
#define FLAGS_AT 8
#define LIVE_COUNT_AT 10
#define LIVE_AT 12

#define PLACE_HAS_NEXT 1
#define PLACE_NAME_MASK 0x3fffffc
#define PLACE_IS_LONG 0x80000000
#define NAME_AT 4	/* struct name_info */
#define LONG_NAME_AT 12 /* struct name_and_loc_info */

static bool holds(const struct file_page *page, uint64_t address, size_t size)
{
	return page->size >= size && address - page->start <= page->size - size;
}

static void fill(struct file_page *page, const struct elf_file *file, uint64_t start)
{
	page->start = start;
	page->size = elf_file__read(file, start, page->bytes, sizeof(page->bytes));
}

/* 0, with `failed` set, if it is not in the file. */
static uint64_t load(struct frame_table *table, uint64_t address, size_t size)
{
	struct file_page *page = &table->pages[address / FILE_PAGE_SIZE % ARRAY_SIZE(table->pages)];
	uint64_t value = 0;

	if (!holds(page, address, size))
		fill(page, table->file, address - address % FILE_PAGE_SIZE);
	/* A segment may start within a page, and a field may end in the next. */
	if (!holds(page, address, size))
		fill(page, table->file, address);
	if (holds(page, address, size))
		memcpy(&value, page->bytes + (address - page->start), size);
	else
		table->failed = true;
	return value;
}

static uint64_t align_up(uint64_t address, uint64_t size)
{
	return (address + size - 1) & ~(size - 1);
}

/* Returns where the next one is. */
static uint64_t parse(struct frame_table *table, uint64_t at, struct frame_descriptor *descriptor)
{
	uint64_t flags = load(table, at + FLAGS_AT, 2);
	unsigned int count = 1;

	*descriptor = (struct frame_descriptor){ 0 };
	at += LIVE_AT + 2 * load(table, at + LIVE_COUNT_AT, 2);
	if (flags == RETURNS_TO_C)
		flags = 0;
	if (flags & HAS_BLOCKS) {
		count = (unsigned int)load(table, at, 1);
		descriptor->lengths = at + 1;
		at += 1 + count;
	}
	if (flags & HAS_PLACES) {
		descriptor->places = align_up(at, sizeof(uint32_t));
		descriptor->place_count = count;
		at = descriptor->places + count * sizeof(uint32_t);
	}
	return align_up(at, sizeof(uint64_t));
}

static void index_module(struct frame_table *table, uint64_t at)
{
	struct frame_descriptor descriptor;
	uint64_t count;

	if (table->modules.count >= MAX_MODULES || hashmap__insert(&table->modules, at)->value++)
		return;
	table->failed = false;
	count = load(table, at, sizeof(uint64_t));
	if (count > MAX_DESCRIPTORS - table->descriptors.count)
		return;
	for (at += sizeof(uint64_t); count; count--) {
		uint64_t return_address = load(table, at, sizeof(uint64_t));

		/* Some linkers leave the addresses to the loader. */
		if (table->failed || !return_address)
			return;
		hashmap__insert(&table->descriptors, return_address)->value = at;
		at = parse(table, at, &descriptor);
	}
}

/* The separator after a module's name may also be part of it, so each is tried. */
static void index_module_of(struct frame_table *table, uint64_t address)
{
	char function[MAX_OCAML_NAME], name[MAX_OCAML_NAME + sizeof("frametable")];
	struct elf_symbol symbol;

	if (!elf_file__function_name(table->file, address, function, sizeof(function)) ||
	    strncmp(function, "caml", 4) != 0 || !isupper((unsigned char)function[4]))
		return;
	for (int i = 4; function[i]; i++) {
		if (!strchr(".$", function[i]) && strncmp(function + i - 1, "__", 2) != 0)
			continue;
		snprintf(name, sizeof(name), "%.*sframetable", i + 1, function);
		if (elf_file__symbol(table->file, name, &symbol))
			index_module(table, symbol.address);
	}
}

bool frame_table__find(struct frame_table *table, uint64_t return_address,
		       struct frame_descriptor *descriptor)
{
	const struct hashmap_entry *entry;

	if (!hashmap__find(&table->descriptors, return_address))
		index_module_of(table, return_address - 1);
	entry = hashmap__find(&table->descriptors, return_address);
	if (!entry)
		return false;
	table->failed = false;
	parse(table, entry->value, descriptor);
	return !table->failed;
}

static bool load_text(struct frame_table *table, uint64_t address, char text[MAX_OCAML_NAME])
{
	for (size_t i = 0; i < MAX_OCAML_NAME; i++) {
		text[i] = (char)load(table, address + i, 1);
		if (!text[i])
			return i > 0;
		if (iscntrl((unsigned char)text[i]))
			break;
	}
	return false;
}

size_t frame_table__places(struct frame_table *table, const struct frame_descriptor *descriptor,
			   uint64_t index, struct source_place places[MAX_OCAML_INLINED])
{
	uint64_t at = descriptor->places + index * sizeof(uint32_t);
	uint64_t offset = index < descriptor->place_count ? load(table, at, 4) : 0;

	table->failed = false;
	at += offset;
	for (size_t i = 0; offset && i < MAX_OCAML_INLINED; i++, at += 8) {
		uint64_t low = load(table, at, 4), high = load(table, at + 4, 4);
		uint64_t names = at + (low & PLACE_NAME_MASK);
		bool is_long = table->has_packed_places && high & PLACE_IS_LONG;
		int32_t file = (int32_t)load(table, names, 4);

		if (is_long)
			high -= PLACE_IS_LONG;
		places[i].line = (uint32_t)high >> (table->has_packed_places && !is_long ? 19 : 12);
		if (!load_text(table, names + (is_long ? LONG_NAME_AT : NAME_AT), places[i].name) ||
		    !load_text(table, names + (uint64_t)(int64_t)file, places[i].file) ||
		    table->failed)
			break;
		if (!(low & PLACE_HAS_NEXT))
			return i + 1;
	}
	return 0;
}

void frame_table__clear(struct frame_table *table)
{
	hashmap__clear(&table->modules);
	hashmap__clear(&table->descriptors);
}
